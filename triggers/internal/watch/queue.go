package watch

import (
	"container/list"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	// A queue holds this much. A small event counts as maxBytes/maxEvents.
	maxEvents = 1024     // +limit=watch-queued-events
	maxBytes  = 16 << 20 // +limit=watch-queued-bytes
	// parallelism is how many objects have an event delivered at once.
	parallelism = 16 // +limit=watch-concurrency
)

// A queue delivers events in order for each object, and tells its sink the
// position before which all have been dealt with.
type queue struct {
	sink             feed.Sink
	room, deliveries *semaphore.Weighted
	// shared is the room that the queue takes from its namespace's.
	shared    *fairshare.Budget
	namespace string
	workers   sync.WaitGroup

	mu sync.Mutex
	// all holds each *entry that waits or is being delivered, oldest first.
	all list.List
	// byObject holds the elements of all by object. Each object has one worker.
	byObject map[string][]*list.Element
	// latest is the position after the last entry.
	latest v1alpha1.WatchPosition
}

type entry struct {
	event delivery.Event
	// before is a position from which a watch would see the event again.
	before v1alpha1.WatchPosition
}

func newQueue(sink feed.Sink, shared *fairshare.Budget, namespace string) *queue {
	return &queue{
		sink: sink, shared: shared, namespace: namespace, byObject: map[string][]*list.Element{},
		room: semaphore.NewWeighted(maxBytes), deliveries: semaphore.NewWeighted(parallelism),
	}
}

func size(event delivery.Event) int64 {
	return int64(min(max(len(event.Body), maxBytes/maxEvents), maxBytes))
}

// push adds an event, once there is room for it.
func (q *queue) push(ctx context.Context, event delivery.Event) error {
	if err := q.room.Acquire(ctx, size(event)); err != nil {
		return err
	}
	if err := q.shared.Acquire(ctx, q.namespace, size(event)); err != nil {
		q.room.Release(size(event))
		return err
	}
	q.add(ctx, event)
	return nil
}

// tryPush adds an event if there is room for it now, and reports whether it did.
func (q *queue) tryPush(ctx context.Context, event delivery.Event) bool {
	if !q.room.TryAcquire(size(event)) {
		return false
	}
	if !q.shared.TryAcquire(q.namespace, size(event)) {
		q.room.Release(size(event))
		return false
	}
	q.add(ctx, event)
	return true
}

// add goes by the event's subject, which names its object. So a deletion also precedes the name's next owner.
func (q *queue) add(ctx context.Context, event delivery.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.byObject[event.Subject]
	q.byObject[event.Subject] = append(events, q.all.PushBack(&entry{event, q.latest}))
	q.sink.SetBacklog(q.all.Len())
	if len(events) == 0 {
		q.workers.Go(func() { q.work(ctx, event) })
	}
}

// advance says that all the events up to a position have been pushed.
func (q *queue) advance(position v1alpha1.WatchPosition) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.latest = position
	q.report()
}

func (q *queue) work(ctx context.Context, event delivery.Event) {
	for more := true; more && ctx.Err() == nil; event, more = q.finish(event) {
		if q.deliveries.Acquire(ctx, 1) != nil {
			return
		}
		result := q.sink.Deliver(ctx, event)
		q.deliveries.Release(1)
		if result.Reason == api.ReasonInterrupted {
			return // It stays in the queue, and so holds the position back.
		}
	}
}

// finish removes the first event of an object, and returns the next.
func (q *queue) finish(event delivery.Event) (next delivery.Event, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.byObject[event.Subject]
	q.all.Remove(events[0])
	events[0] = nil
	q.room.Release(size(event))
	q.shared.Release(q.namespace, size(event))
	q.sink.SetBacklog(q.all.Len())
	q.report()
	if len(events) == 1 {
		delete(q.byObject, event.Subject)
		return delivery.Event{}, false
	}
	q.byObject[event.Subject] = events[1:]
	return events[1].Value.(*entry).event, true
}

// close waits for the workers, whose context must have ended, and gives back the room of what is left.
func (q *queue) close() {
	q.workers.Wait()
	for e := q.all.Front(); e != nil; e = e.Next() {
		q.shared.Release(q.namespace, size(e.Value.(*entry).event))
	}
}

func (q *queue) report() {
	position := q.latest
	if oldest := q.all.Front(); oldest != nil {
		position = oldest.Value.(*entry).before
	}
	q.sink.SetStatus(func(s *v1alpha1.TriggerStatus) { s.Watch = &position })
}
