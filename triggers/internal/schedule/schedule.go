// Package schedule feeds a trigger the ticks of a schedule.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/schedule"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/internal/x/wakeup"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	// maxRunning bounds the overlap policy allow, and maxQueued the policy queue.
	maxRunning = 100 // +limit=schedule-running-calls
	maxQueued  = 10  // +limit=schedule-queued-ticks
	// namespaceOverlaps bounds the calls of a namespace's schedules that run beside an earlier one.
	namespaceOverlaps = 256                   // +limit=overlapping-ticks-namespace
	totalOverlaps     = 4 * namespaceOverlaps // +limit=overlapping-ticks-total
	floorOverlaps     = 4                     // +limit=overlapping-ticks-floor
	// maxLateness is how late a tick can be and not count as missed.
	maxLateness = 5 * time.Second
	// longestSleep bounds how far a timer can drift from a clock that is being set.
	longestSleep = time.Minute
)

var errRecorded = errors.New("the tick has been recorded already")

// NewDriver returns the driver of schedules.
func NewDriver() feed.Driver {
	overlaps := newOverlaps()
	return feed.Driver{
		NewSource:   func() feed.Source { return newTimer(overlaps) },
		Event:       newEvent,
		ClearStatus: func(s *v1alpha1.TriggerStatus) { s.NextScheduleTime = nil },
		AtMostOnce:  true,
	}
}

// A timer runs the schedule of one trigger. It outlives edits to the trigger, as
// the calls that it has started do, so that the overlap policy holds across them.
type timer struct {
	overlaps *fairshare.Budget
	calls    sync.WaitGroup
	running  atomic.Int32
	ended    wakeup.Signal // has a value when a call has ended
	firstRun sync.Once
}

// newOverlaps returns the budget that all timers share.
func newOverlaps() *fairshare.Budget {
	return fairshare.NewWithFloor(totalOverlaps, namespaceOverlaps, floorOverlaps)
}

// newTimer returns a timer with no call under way.
func newTimer(overlaps *fairshare.Budget) *timer {
	return &timer{overlaps: overlaps, ended: wakeup.New()}
}

// Wait returns once no call is under way.
func (t *timer) Wait() { t.calls.Wait() }

// Run fires ticks until ctx ends. It does not wait for their calls.
func (t *timer) Run(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) {
	t.firstRun.Do(func() { reportUnfinished(trigger, sink) })
	feed.Retry(ctx, sink, func() error {
		spec := trigger.Spec.Schedule
		times, err := schedule.Parse(spec.Cron, spec.TimeZone)
		if err != nil {
			return feed.Problemf(api.ReasonInvalidTrigger, "spec.schedule: %w", err)
		}
		r := run{timer: t, trigger: trigger, spec: spec, sink: sink, times: times.From(trigger.CreationTimestamp.Time)}
		return r.loop(ctx)
	})
}

// reportUnfinished keeps a tick that a crashed leader had recorded from being lost in silence.
func reportUnfinished(trigger *v1alpha1.Trigger, sink feed.Sink) {
	status := sink.Status()
	tick := status.LastScheduleTime
	since := func(outcome *v1alpha1.Delivery) bool { return outcome != nil && !outcome.Time.Before(tick) }
	if tick != nil && !since(status.LastDelivery) && !since(status.LastError) {
		sink.Warn(eventID(trigger, tick.Time), api.ReasonInterrupted,
			fmt.Sprintf("the last leader stopped before it recorded how the tick at %s went; it is not fired again", formatTick(tick.Time)))
	}
}

type run struct {
	*timer
	trigger *v1alpha1.Trigger
	spec    *v1alpha1.ScheduleTrigger
	times   schedule.Schedule
	sink    feed.Sink
}

// first returns the oldest tick that has not been dealt with. The ticks that an
// edited schedule would have had before the edit were never due.
func (r *run) first() time.Time {
	status := r.sink.Status()
	first := r.times.Next(time.Now())
	switch expected := status.NextScheduleTime; {
	case status.ObservedGeneration == 0 && r.trigger.Generation == 1:
		first = r.times.Next(r.trigger.CreationTimestamp.Time)
	case expected != nil && expected.Time.Before(first) && r.times.Next(expected.Add(-time.Second)).Equal(expected.Time):
		first = expected.UTC()
	}
	// The last leader's clock may have been ahead of ours.
	if last := status.LastScheduleTime; last != nil && !first.After(last.Time) {
		return r.times.Next(last.Time)
	}
	return first
}

func (r *run) loop(ctx context.Context) error {
	next := r.first()
	r.setNext(next)
	r.sink.SetReady()
	// queued says that ticks are overdue because they have waited for a call. They
	// are recorded only as they start, so the queue is just the gap from next to now.
	for queued := false; ctx.Err() == nil; {
		if wait := time.Until(next); wait > 0 {
			queued = false
			pause.For(ctx, min(wait, longestSleep))
			continue
		}
		if r.spec.Overlap == v1alpha1.OverlapQueue && r.running.Load() > 0 {
			queued = true
			select {
			case <-r.ended:
			case <-ctx.Done():
			}
			continue
		}
		keep := 1
		if queued {
			keep = maxQueued
		}
		due := r.times.Last(keep, next, time.Now())
		if len(due) == 0 {
			continue // The clock has just been set back.
		}
		if err := r.fire(ctx, next, due[0], queued); err != nil {
			return err
		}
		next = r.times.Next(due[0])
	}
	return nil
}

// fire deals with a tick, and gives up those from oldest to the one before it.
func (r *run) fire(ctx context.Context, oldest, tick time.Time, queued bool) error {
	late := time.Since(tick) > maxLateness
	// An edit must not come between the record of a tick and its call.
	err := recordTick(context.WithoutCancel(ctx), r.sink, tick, r.times.Next(tick))
	if err != nil && !errors.Is(err, errRecorded) {
		return err
	}
	skip := func(which time.Time, format string, args ...any) {
		r.sink.Warn(eventID(r.trigger, which), api.ReasonTickSkipped, fmt.Sprintf(format, args...))
	}
	switch {
	case oldest.Equal(tick):
	case queued:
		skip(oldest, "more than %d ticks were waiting, so those from %s to before %s were dropped", maxQueued, formatTick(oldest), formatTick(tick))
	default:
		skip(oldest, "the ticks from %s to before %s passed while none could fire", formatTick(oldest), formatTick(tick))
	}
	switch running := r.running.Load(); {
	case err != nil:
		r.setNext(r.times.Next(tick))
		skip(tick, "the tick at %s had been claimed already, and may have fired", formatTick(tick))
	case late && !queued && r.spec.Missed == v1alpha1.MissedSkip:
		skip(tick, "the tick at %s passed while none could fire", formatTick(tick))
	case running >= maxRunning, running > 0 && r.spec.Overlap != v1alpha1.OverlapAllow:
		skip(tick, "the tick at %s found earlier calls still running: %d", formatTick(tick), running)
	case running > 0 && !r.overlaps.TryAcquire(r.trigger.Namespace, 1):
		skip(tick, "the tick at %s found as many calls overlapping as this namespace may have, at most %d", formatTick(tick), namespaceOverlaps)
	default:
		r.sink.SetBacklog(int(r.running.Add(1)))
		r.calls.Go(func() {
			if running > 0 {
				defer r.overlaps.Release(r.trigger.Namespace, 1)
			}
			r.call(ctx, tick)
		})
	}
	return nil
}

func (r *run) setNext(tick time.Time) {
	r.sink.SetStatus(func(s *v1alpha1.TriggerStatus) { s.NextScheduleTime = &metav1.Time{Time: tick} })
}

// recordTick returns nil once the API server has a tick, and the one after it. That happens at most once for
// a tick, whichever replicas ask. It does not rely on the lease, since a leader that has lost it may not know yet.
func recordTick(ctx context.Context, sink feed.Sink, tick, next time.Time) error {
	return sink.CommitStatus(ctx, func(live *v1alpha1.TriggerStatus) error {
		if last := live.LastScheduleTime; last != nil && !tick.After(last.Time) {
			return errRecorded
		}
		live.LastScheduleTime, live.NextScheduleTime = &metav1.Time{Time: tick}, &metav1.Time{Time: next}
		return nil
	})
}

func (r *run) call(ctx context.Context, tick time.Time) {
	event := newEvent(r.trigger, nil)
	event.ID, event.Time = eventID(r.trigger, tick), tick
	if r.sink.Deliver(ctx, event).Reason == api.ReasonInterrupted {
		r.sink.Warn(event.ID, api.ReasonInterrupted,
			fmt.Sprintf("the trigger was edited, or its replica stopped, before the function accepted the tick at %s", formatTick(tick)))
	}
	r.sink.SetBacklog(int(r.running.Add(-1)))
	r.ended.Send()
}

func eventID(trigger *v1alpha1.Trigger, tick time.Time) string {
	return fmt.Sprintf("%s-%d", trigger.UID, tick.Unix())
}

func formatTick(tick time.Time) string { return tick.UTC().Format(time.RFC3339) }

// newEvent returns what all the events of a schedule have in common. A nil body stands for the spec's.
func newEvent(trigger *v1alpha1.Trigger, body []byte) delivery.Event {
	if body == nil {
		body = []byte(trigger.Spec.Schedule.Body)
	}
	header := http.Header{"X-Fission-Timer-Name": {trigger.Name}}
	if len(body) > 0 {
		header.Set("Content-Type", cmp.Or(trigger.Spec.Schedule.ContentType, delivery.ContentType(body, delivery.PlainText)))
	}
	return delivery.Event{Type: "dev.simmer.schedule.tick", Header: header, Body: body}
}
