// Package feedtest has a feed.Sink for the tests of sources.
package feedtest

import (
	"context"
	"slices"
	"sync"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
)

// A Sink keeps in memory what it is told.
type Sink struct {
	// Function stands for the function and its retries. By default it accepts all.
	Function func(context.Context, delivery.Event) delivery.Result

	mu   sync.Mutex
	seen Seen
}

// Seen is what a Sink has been told.
type Seen struct {
	// Events are in the order in which their deliveries began.
	Events []delivery.Event
	// Once counts those that were to get one attempt.
	Once int
	// Warnings are each "Reason: message".
	Warnings []string
	// State is "Ready", or else "Reason: message".
	State   string
	Backlog int
	Status  v1alpha1.TriggerStatus
}

// Seen returns a copy.
func (s *Sink) Seen() (seen Seen) {
	s.edit(func() { seen = s.seen })
	seen.Events, seen.Warnings = slices.Clone(seen.Events), slices.Clone(seen.Warnings)
	return seen
}

// Start runs a source until stop is called, which waits for it.
func (s *Sink) Start(ctx context.Context, trigger *v1alpha1.Trigger, source func(context.Context, *v1alpha1.Trigger, feed.Sink)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { source(ctx, trigger, s) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Sink) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Deliver implements feed.Sink.
func (s *Sink) Deliver(ctx context.Context, event delivery.Event) delivery.Result {
	s.edit(func() { s.seen.Events = append(s.seen.Events, event) })
	if s.Function == nil {
		return delivery.Result{}
	}
	return s.Function(ctx, event)
}

// DeliverOnce implements feed.Sink.
func (s *Sink) DeliverOnce(ctx context.Context, event delivery.Event) delivery.Result {
	s.edit(func() { s.seen.Once++ })
	return s.Deliver(ctx, event)
}

// Warn implements feed.Sink.
func (s *Sink) Warn(_ string, reason api.Reason, message string) {
	s.edit(func() { s.seen.Warnings = append(s.seen.Warnings, string(reason)+": "+message) })
}

// SetBacklog implements feed.Sink.
func (s *Sink) SetBacklog(events int) { s.edit(func() { s.seen.Backlog = events }) }

// SetReady implements feed.Sink.
func (s *Sink) SetReady() {
	s.edit(func() { s.seen.State, s.seen.Status.ObservedGeneration = "Ready", 1 })
}

// SetNotReady implements feed.Sink.
func (s *Sink) SetNotReady(err error) {
	s.edit(func() { s.seen.State = string(feed.Reason(err)) + ": " + err.Error() })
}

// Status implements feed.Sink.
func (s *Sink) Status() v1alpha1.TriggerStatus { return s.Seen().Status }

// SetStatus implements feed.Sink.
func (s *Sink) SetStatus(apply func(*v1alpha1.TriggerStatus)) {
	s.edit(func() { apply(&s.seen.Status) })
}

// CommitStatus implements feed.Sink.
func (s *Sink) CommitStatus(_ context.Context, edit func(*v1alpha1.TriggerStatus) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return edit(&s.seen.Status)
}
