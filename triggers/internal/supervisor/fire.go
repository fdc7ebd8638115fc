package supervisor

import (
	"context"
	"net/http"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/messages"
	"simmer.dev/simmer/triggers/internal/status"
	"simmer.dev/simmer/triggers/internal/ticks"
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
		s := &sink{runner: r, trigger: trigger, calls: r.alive}
		event := firedEvent(trigger)
		event.ID, event.Type, event.Time = id, "dev.simmer.trigger.fire", time.Now()
		outcome := describe(id, s.attempt(event, 1))
		r.status.Set(status.LastFire, func(s *v1alpha1.TriggerStatus) { s.LastFire = outcome })
		r.status.Hurry()
	}
}

// firedEvent has the headers that the function knows from the trigger's other events.
func firedEvent(trigger *v1alpha1.Trigger) delivery.Event {
	body, given := trigger.Annotations[api.AnnotationFireBody]
	switch spec := &trigger.Spec; {
	case spec.Schedule != nil:
		if !given {
			body = spec.Schedule.Body
		}
		return ticks.Event(trigger, []byte(body))
	case spec.NATS != nil:
		return messages.Event(trigger, []byte(body))
	default:
		return delivery.Event{Header: http.Header{"Content-Type": {delivery.ContentType([]byte(body), delivery.PlainText)}}, Body: []byte(body)}
	}
}
