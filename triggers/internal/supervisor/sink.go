package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/status"
)

// A sink is the feed.Sink of one generation of a trigger.
type sink struct {
	*runner
	trigger *v1alpha1.Trigger
	// kind and driver are zero if the trigger sets no kind.
	kind   string
	driver feed.Driver
	// stopped is closed once the generation's source has been told to stop.
	stopped <-chan struct{}
	// calls ends when the calls under way must end.
	calls context.Context
}

func (r *runner) newSink(trigger *v1alpha1.Trigger) *sink {
	s := &sink{runner: r, trigger: trigger, calls: r.alive}
	if kind := triggerspec.KindOf(&trigger.Spec); kind != nil {
		s.kind, s.driver = kind.Name, r.Drivers[kind.Name]
	}
	return s
}

func (s *sink) Deliver(ctx context.Context, event delivery.Event) delivery.Result {
	return s.deliver(ctx, event, delivery.NewBackoff(s.trigger.Spec.Retry))
}

func (s *sink) DeliverOnce(ctx context.Context, event delivery.Event) delivery.Result {
	backoff := delivery.NewBackoff(s.trigger.Spec.Retry)
	backoff.MaxAttempts = 1
	return s.deliver(ctx, event, backoff)
}

func (s *sink) deliver(ctx context.Context, event delivery.Event, backoff delivery.Backoff) delivery.Result {
	var outages delivery.Outages
	// An event that will not come again gets its first call even if ctx has just ended.
	atMostOnce := s.driver.AtMostOnce
	for attempt, left := 1, backoff.MaxAttempts; ctx.Err() == nil || (atMostOnce && attempt == 1); attempt++ {
		result := s.attempt(event, attempt)
		// Other events can wait, so none is given up for an outage of ours, or for want of a pod.
		if atMostOnce || !outages.Record(result) && !result.Unserved() {
			left--
		}
		switch {
		case result.OK(), result.Reason == api.ReasonInterrupted:
			return result
		case left == 0, !result.Retryable():
			result.Message = fmt.Sprintf("gave up after attempt %d: %s", attempt, result.Message)
			s.counts.failed.Add(1)
			s.recordLoss(event.ID, result)
			return result
		}
		pause.For(ctx, backoff.DelayAfter(attempt, result))
	}
	return delivery.Result{Reason: api.ReasonInterrupted}
}

// attempt makes one call, and records how it went.
func (s *sink) attempt(event delivery.Event, number int) delivery.Result {
	t := s.trigger
	event.Source = cmp.Or(event.Source, fmt.Sprintf("/apis/%s/namespaces/%s/triggers/%s", v1alpha1.GroupVersion, t.Namespace, t.Name))
	event.Header = event.Header.Clone()
	event.Header.Set(api.HeaderTrigger, t.Name)
	event.Header.Set(api.HeaderAttempt, strconv.Itoa(number))
	result := s.Send(s.calls, delivery.Target{
		Namespace: t.Namespace, Function: t.Spec.Function, Method: t.Spec.Method, Path: t.Spec.Path,
		WantsBody: s.driver.WantsResponse != nil && s.driver.WantsResponse(t),
	}, event)

	s.counts.attempts.Add(1)
	if outcome := deliveryStatus(event.ID, result); result.OK() {
		s.counts.delivered.Add(1)
		s.status.Set(status.LastDelivery, func(s *v1alpha1.TriggerStatus) { s.LastDelivery = outcome })
	} else {
		s.status.Set(status.LastError, func(s *v1alpha1.TriggerStatus) { s.LastError = outcome })
	}
	return result
}

func deliveryStatus(eventID string, result delivery.Result) *v1alpha1.Delivery {
	return &v1alpha1.Delivery{
		Time: metav1.Now().Rfc3339Copy(), EventID: delivery.Clip(eventID), StatusCode: int32(result.StatusCode),
		Reason: string(result.Reason), Message: delivery.Clip(result.Message),
	}
}

func (s *sink) Warn(eventID string, reason api.Reason, message string) {
	s.counts.warnings.Add(1)
	s.recordLoss(eventID, delivery.Result{Reason: reason, Message: message})
}

// recordLoss records an error that no later attempt will fix.
func (s *sink) recordLoss(eventID string, result delivery.Result) {
	outcome := deliveryStatus(eventID, result)
	s.status.Set(status.LastError, func(s *v1alpha1.TriggerStatus) { s.LastError = outcome })
	if s.alive.Err() != nil {
		return // The trigger, or this replica, is going away.
	}
	s.lossReports.Do(func() {
		s.log.Info("An event was not dealt with", "event", outcome.EventID, "reason", outcome.Reason, "message", outcome.Message)
		s.Events.Eventf(s.trigger, nil, corev1.EventTypeWarning, outcome.Reason, "Deliver", "%s", outcome.Message)
	})
}

func (s *sink) SetBacklog(events int) { s.counts.backlog.Store(int64(events)) }

func (s *sink) SetReady() { s.setCondition(api.ReasonReady, "") }

func (s *sink) SetNotReady(err error) { s.setCondition(feed.Reason(err), err.Error()) }

func (s *sink) setCondition(reason api.Reason, message string) {
	select {
	case <-s.stopped:
		return // The next generation, or the next leader, decides.
	default:
	}
	ready := readyCondition(s.trigger, reason, message)
	s.counts.ready.Store(reason == api.ReasonReady)
	before := cmp.Or(meta.FindStatusCondition(s.Status().Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
	source := triggerspec.Summary(&s.trigger.Spec)
	s.status.Set(status.Ready, func(s *v1alpha1.TriggerStatus) {
		s.ObservedGeneration, s.Source = ready.ObservedGeneration, source
		meta.SetStatusCondition(&s.Conditions, ready)
	})
	if before.Reason != ready.Reason || before.ObservedGeneration != ready.ObservedGeneration {
		s.status.WriteSoon()
	}
	// Being Ready from the start needs no Event.
	if cmp.Or(before.Reason, string(api.ReasonReady)) != ready.Reason {
		kind := corev1.EventTypeWarning
		if reason == api.ReasonReady || reason == api.ReasonSuspended {
			kind = corev1.EventTypeNormal
		}
		s.log.Info("The trigger's state changed", "reason", reason, "message", ready.Message)
		s.Events.Eventf(s.trigger, nil, kind, ready.Reason, "UpdateStatus", "%s", cmp.Or(ready.Message, "events are being taken"))
	}
}

func readyCondition(trigger *v1alpha1.Trigger, reason api.Reason, message string) metav1.Condition {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: trigger.Generation,
		Reason: string(reason), Message: delivery.Clip(message), LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if reason == api.ReasonReady {
		ready.Status = metav1.ConditionTrue
	}
	return ready
}

func (s *sink) Status() v1alpha1.TriggerStatus { return s.status.Status() }

func (s *sink) SetStatus(apply func(*v1alpha1.TriggerStatus)) {
	s.status.Set(status.Field(s.kind), apply)
}

func (s *sink) CommitStatus(ctx context.Context, edit func(*v1alpha1.TriggerStatus) error) error {
	return s.status.Commit(ctx, edit)
}
