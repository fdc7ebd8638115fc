// Package feed is the contract between the supervisor and the package of each trigger kind.
package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
)

// A Driver runs the Triggers of one kind. Only NewSource is required.
type Driver struct {
	// NewSource is called once for a Trigger, and its Source is run for each generation.
	NewSource func() Source
	// Event returns an event with the headers that all of a trigger's have, for one that
	// is fired by hand. The body is nil if none was given.
	Event func(trigger *v1alpha1.Trigger, body []byte) delivery.Event
	// WantsResponse reports whether the body of the function's response is of use.
	WantsResponse func(*v1alpha1.Trigger) bool
	// ClearStatus removes what SetStatus has set, from a Trigger that is of another kind.
	ClearStatus func(*v1alpha1.TriggerStatus)
	// AtMostOnce says that an event does not wait at its source, and never comes again. So its call
	// is not cancelled by an edit, an outage uses up its attempts, and suspending clears the status.
	AtMostOnce bool
}

// A Source produces the events of one Trigger.
type Source interface {
	// Run feeds sink the events of one generation, until ctx ends.
	Run(ctx context.Context, trigger *v1alpha1.Trigger, sink Sink)
	// Wait returns once the deliveries that outlasted Run have ended.
	Wait()
}

// A SourceFunc is a Source that keeps nothing between generations.
type SourceFunc func(ctx context.Context, trigger *v1alpha1.Trigger, sink Sink)

// Run calls f.
func (f SourceFunc) Run(ctx context.Context, trigger *v1alpha1.Trigger, sink Sink) {
	f(ctx, trigger, sink)
}

// Wait returns at once.
func (SourceFunc) Wait() {}

// A Sink takes the events of one generation of a trigger. It is safe for concurrent use.
type Sink interface {
	// Deliver calls the function until it accepts the event or the trigger gives up.
	// When ctx ends, a call under way may finish but no other starts, and unless that
	// settles the event the reason is Interrupted.
	Deliver(ctx context.Context, event delivery.Event) delivery.Result
	// DeliverOnce is Deliver with one attempt, for an event that was given up before.
	DeliverOnce(ctx context.Context, event delivery.Event) delivery.Result
	// Warn records an error that is not the outcome of a call.
	Warn(eventID string, reason api.Reason, message string)
	// SetBacklog says how many events wait or are being delivered.
	SetBacklog(events int)

	// SetReady says that events are being taken, and SetNotReady why they are not.
	SetReady()
	SetNotReady(err error)

	// Status returns the trigger's status, with what is yet to be written.
	Status() v1alpha1.TriggerStatus
	// SetStatus changes the kind's own fields in the next write. It replaces an
	// earlier change that is yet to be written, so each must set all of those fields.
	SetStatus(apply func(*v1alpha1.TriggerStatus))
	// CommitStatus writes a change now, unless edit refuses with an error. The write
	// succeeds only if edit saw the status as the API server has it.
	CommitStatus(ctx context.Context, edit func(*v1alpha1.TriggerStatus) error) error
}

type problemError struct {
	error
	reason api.Reason
}

func (e *problemError) Unwrap() error { return e.error }

// Problemf returns an error that keeps a source from taking events. Users read it.
func Problemf(reason api.Reason, format string, args ...any) error {
	return &problemError{fmt.Errorf(format, args...), reason}
}

// IsProblem reports whether an error is from Problemf.
func IsProblem(err error) bool {
	_, ok := errors.AsType[*problemError](err)
	return ok
}

// Reason returns the reason that Problemf gave an error. Any other is the API server's.
func Reason(err error) api.Reason {
	if problem, ok := errors.AsType[*problemError](err); ok {
		return problem.reason
	}
	return api.ReasonAPIServerUnavailable
}

const longestPause = 15 * time.Second

var pauses = delivery.NewBackoff(&v1alpha1.Retry{
	Backoff: &metav1.Duration{Duration: 500 * time.Millisecond}, MaxBackoff: &metav1.Duration{Duration: longestPause},
})

// Retry calls run again and again until ctx ends. It reports each error to sink,
// and pauses for longer the more of them come in a row.
func Retry(ctx context.Context, sink Sink, run func() error) {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := run()
		if err == nil || time.Since(began) > longestPause {
			failures = 0
		}
		if err != nil && ctx.Err() == nil {
			failures++
			sink.SetNotReady(err)
		}
		pause.For(ctx, pauses.Delay(failures)-time.Since(began))
	}
}
