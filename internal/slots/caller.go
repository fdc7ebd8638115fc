package slots

import "simmer.dev/simmer/internal/rpc"

// A Caller names a call in logs and traces.
type Caller struct {
	RequestID string
	// TraceParent is empty unless the call is sampled.
	TraceParent string
}

// caller returns the first sampled call of a queue that is not empty, or else its first.
func (f *function[B]) caller() *rpc.Caller {
	chosen, _ := f.waiting.Front().Value.(*Call[B])
	for element := f.waiting.Front(); element != nil; element = element.Next() {
		if call, _ := element.Value.(*Call[B]); call.caller.TraceParent != "" {
			chosen = call
			break
		}
	}
	if chosen.caller == (Caller{}) {
		return nil
	}
	return &rpc.Caller{RequestId: chosen.caller.RequestID, TraceParent: chosen.caller.TraceParent}
}
