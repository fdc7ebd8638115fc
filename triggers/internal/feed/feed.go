// Package feed is what a source of events knows of the trigger that it feeds.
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
	// Backlog says how many events wait or are being delivered.
	Backlog(events int)
	// Kept says how many messages were given up, and are left with their broker.
	Kept(messages int32)

	// Ready says that events are being taken, and Stalled why they are not.
	Ready()
	Stalled(err error)

	// Status returns the trigger's status, with what is yet to be written.
	Status() v1alpha1.TriggerStatus
	// Resume records where a watch would resume, and Expect a schedule's next tick.
	Resume(position v1alpha1.WatchPosition)
	Expect(next time.Time)
	// Claim returns nil once the API server has recorded a tick, and the one after
	// it. That happens at most once for a tick, whichever replicas ask.
	Claim(ctx context.Context, tick, next time.Time) error
}

// ErrClaimed is Claim's answer for a tick that is already recorded.
var ErrClaimed = errors.New("the tick has been claimed")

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

// Persist calls run again and again until ctx ends. It reports each error to sink,
// and pauses for longer the more of them come in a row.
func Persist(ctx context.Context, sink Sink, run func() error) {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := run()
		if err == nil || time.Since(began) > longestPause {
			failures = 0
		}
		if err != nil && ctx.Err() == nil {
			failures++
			sink.Stalled(err)
		}
		pause.For(ctx, pauses.Wait(failures)-time.Since(began))
	}
}
