package slots

import (
	"container/list"
	"context"
	"fmt"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// A Call is one request's place in the queue, and then its slot. Every Call
// must end in Release.
type Call[B Backend] struct {
	table   *Table[B]
	decided chan struct{}
	caller  Caller

	// Guarded by the table's lock until decided is closed.
	function *function[B]
	element  *list.Element
	instance *instance[B]
	backend  B
	refusal  *Refusal
}

// noticeInterval is how often a call that is past the queue's timeout looks at why it waits.
const noticeInterval = 250 * time.Millisecond

var alreadyDecided = func() chan struct{} {
	decided := make(chan struct{})
	close(decided)
	return decided
}()

// Request asks for a slot of the function with the given UID. It does not block.
// A retry, of a call that had a slot and did not run, goes to the front of the queue.
func (t *Table[B]) Request(uid string, retry bool) *Call[B] {
	return t.RequestFor(Caller{}, uid, retry)
}

// RequestFor is Request for a call that poolctl should know by name while it waits.
func (t *Table[B]) RequestFor(caller Caller, uid string, retry bool) *Call[B] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.request(t.ensureFunction(key{uid, rpc.SlotKind_SLOT_KIND_CALL}), caller, retry)
}

// RequestConnection is RequestFor for a WebSocket. It may get a call's slot if
// there are no connection slots to be had.
func (t *Table[B]) RequestConnection(caller Caller, uid string, retry bool) *Call[B] {
	t.mu.Lock()
	defer t.mu.Unlock()
	calls, connections := key{uid, rpc.SlotKind_SLOT_KIND_CALL}, key{uid, rpc.SlotKind_SLOT_KIND_CONNECTION}
	if !t.grantsConnections || !t.connected && !t.hasFreeSlot(connections) && t.hasFreeSlot(calls) {
		return t.request(t.ensureFunction(calls), caller, retry)
	}
	return t.request(t.ensureFunction(connections), caller, retry)
}

func (t *Table[B]) hasFreeSlot(k key) bool {
	f := t.functions[k]
	return f != nil && f.pick() != nil
}

func (t *Table[B]) request(f *function[B], caller Caller, retry bool) *Call[B] {
	call := &Call[B]{table: t, function: f, decided: alreadyDecided, caller: caller}
	if in := f.pick(); in != nil {
		call.take(in)
		t.markChanged(f, false)
		return call
	}
	if !retry && f.waiting.Len() >= t.config.QueueDepth {
		call.refusal = &Refusal{api.ReasonQueueFull, fmt.Sprintf(
			"%d calls already wait for this function: %s", t.config.QueueDepth, t.waitReason(f).Message)}
		return call
	}
	if f.waiting.Len() == 0 {
		f.stalledSince = t.config.Now()
	}
	call.decided = make(chan struct{})
	if retry {
		call.element = f.waiting.PushFront(call)
	} else {
		call.element = f.waiting.PushBack(call)
	}
	t.markChanged(f, true)
	return call
}

// useCallSlots moves the WebSockets that wait to the queue of their function's calls.
func (t *Table[B]) useCallSlots(connections *function[B]) {
	calls := t.ensureFunction(key{connections.uid, rpc.SlotKind_SLOT_KIND_CALL})
	if calls.waiting.Len() == 0 {
		calls.stalledSince = t.config.Now()
	}
	for connections.waiting.Len() > 0 {
		call := connections.dequeue(connections.waiting.Front())
		call.function, call.element = calls, calls.waiting.PushBack(call)
	}
	t.dispatch(calls)
	t.markChanged(calls, true)
}

// Queued reports whether the call found no free slot, and joined the queue.
func (c *Call[B]) Queued() bool { return c.decided != alreadyDecided }

// Decided is closed once the call has a slot or has been refused.
func (c *Call[B]) Decided() <-chan struct{} { return c.decided }

// Wait blocks until the call has a slot. It fails with ctx's error or a
// *Refusal, at the latest when the queue's timeout, counted from since, is over.
func (c *Call[B]) Wait(ctx context.Context, since time.Time) error {
	select {
	case <-c.decided:
		return c.err()
	default:
	}
	config := &c.table.config
	timer := time.NewTimer(config.QueueTimeout - config.Now().Sub(since))
	defer timer.Stop()
	var giveUp time.Time // set once the wait is extended
	for {
		select {
		case <-c.decided:
			return c.err()
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		}
		c.table.mu.Lock()
		extraWait := c.function.notice.GetExtraWait().AsDuration()
		refusal := c.table.waitReason(c.function)
		c.table.mu.Unlock()
		if giveUp.IsZero() {
			giveUp = time.Now().Add(extraWait)
		}
		// A load that turns out to be waiting for the store earns no more time.
		if time.Until(giveUp) <= 0 || refusal.Reason == api.ReasonStoreUnavailable {
			return refusal
		}
		timer.Reset(min(time.Until(giveUp), noticeInterval))
	}
}

func (c *Call[B]) err() error {
	if c.refusal != nil {
		return c.refusal
	}
	return nil
}

// Backend returns where the call may run, once Wait has succeeded.
func (c *Call[B]) Backend() B { return c.backend }

// Kind returns the kind of the call's slot, once Wait has succeeded.
func (c *Call[B]) Kind() rpc.SlotKind { return c.function.kind }

// Answered says that the instance has begun a good answer, which tells poolctl that the
// function is in no crash loop. The call must hold a slot.
func (c *Call[B]) Answered() { c.instance.answered.Add(1) }

// Release gives up the call's slot, or its place in the queue. With a fault,
// the instance gets no more calls, and poolctl is told why.
func (c *Call[B]) Release(fault rpc.Fault) {
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	f := c.function
	if c.element != nil {
		f.dequeue(c.element)
		t.markChanged(f, true)
		return
	}
	in := c.instance
	if in == nil {
		return
	}
	c.instance = nil
	in.busy--
	// Any other fault says more than FAULT_UNREACHABLE does.
	if fault != rpc.Fault_FAULT_NONE && (fault != rpc.Fault_FAULT_UNREACHABLE || in.fault == rpc.Fault_FAULT_NONE) {
		in.fault = fault
	}
	if in.closed || fault != rpc.Fault_FAULT_NONE {
		in.close()
	}
	// Trimming comes first, or a router with a queue would never let a slot go.
	urgent := f.trim() || in.closed || f.waiting.Len() > 0
	t.dispatch(f)
	t.markChanged(f, urgent)
}

func (c *Call[B]) take(in *instance[B]) {
	in.busy++
	c.instance, c.backend = in, in.backend
}
