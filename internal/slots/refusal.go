package slots

import (
	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// A Refusal says why a call got no slot, in words fit for anonymous callers.
type Refusal struct { //nolint:errname // The word already says that it is an error.
	Reason  api.Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse fails the calls that wait for a function.
func (t *Table[B]) Refuse(uid string, refusal *Refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range rpc.SlotKinds {
		if f := t.functions[key{uid, kind}]; f != nil {
			f.refuse(refusal)
			t.markChanged(f, true)
		}
	}
}

func (f *function[B]) refuse(refusal *Refusal) {
	for f.waiting.Len() > 0 {
		call := f.dequeue(f.waiting.Front())
		call.refusal = refusal
		close(call.decided)
	}
}

func (t *Table[B]) waitReason(f *function[B]) *Refusal {
	switch {
	case !t.connected:
		return &Refusal{api.ReasonPoolctlUnavailable,
			"the router has no free slot for the function and cannot reach poolctl; check the Deployment simmer-poolctl"}
	case f.notice != nil:
		return &Refusal{api.Reason(f.notice.GetReason()), f.notice.GetMessage()}
	case f.kind == rpc.SlotKind_SLOT_KIND_CONNECTION:
		return &Refusal{api.ReasonAtCapacity,
			"every instance of the function holds all the WebSockets that it may; raise its maxInstances or connections"}
	default:
		return &Refusal{api.ReasonAtCapacity,
			"every instance of the function is busy; raise its maxInstances or concurrency"}
	}
}
