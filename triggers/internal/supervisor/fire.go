package supervisor

import (
	"context"
	"net/http"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/status"
)

// fire makes one attempt for each new value of api.AnnotationFire, one at a time.
func (r *runner) fire(ctx context.Context) {
	for {
		var trigger *v1alpha1.Trigger
		select {
		case <-ctx.Done():
			return
		case trigger = <-r.fires:
		}
		id := trigger.Annotations[api.AnnotationFire]
		if last := r.status.Status().LastFire; id == "" || (last != nil && (last.EventID == id || last.EventID == delivery.Clip(id))) {
			continue
		}
		s := r.newSink(trigger)
		event := s.firedEvent()
		event.ID, event.Type, event.Time = id, "dev.simmer.trigger.fire", time.Now()
		outcome := deliveryStatus(id, s.attempt(event, 1))
		r.status.Set(status.LastFire, func(s *v1alpha1.TriggerStatus) { s.LastFire = outcome })
		r.status.WriteSoon()
	}
}

// firedEvent has the headers that the function knows from the trigger's other events.
func (s *sink) firedEvent() delivery.Event {
	var body []byte
	if text, given := s.trigger.Annotations[api.AnnotationFireBody]; given {
		body = []byte(text)
	}
	if s.driver.Event != nil {
		return s.driver.Event(s.trigger, body)
	}
	return delivery.Event{Header: http.Header{"Content-Type": {delivery.ContentType(body, delivery.PlainText)}}, Body: body}
}
