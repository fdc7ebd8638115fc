package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/pause"
)

// Handshake is Call for a WebSocket that holds a connection slot. Until the function
// accepts it, it is a call like any other, and a caller can put an Upgrade header on
// anything. So it waits up to wait for its turn, on this instance, where the others are.
// The caller calls done when the function has accepted it, or its response has ended.
func (in *Instance) Handshake(ctx context.Context, request *Request, wait time.Duration) (response *Response, done func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(in.open, cancel)()
	select {
	case in.handshakes <- struct{}{}:
	case <-waiting.Done():
		return nil, func() {}, &NotRunError{Cause: waiting.Err()}
	}
	done = sync.OnceFunc(func() { <-in.handshakes })
	for {
		response, err = in.Call(ctx, request)
		notRun, refused := errors.AsType[*NotRunError](err)
		if !refused || notRun.Fault != rpc.Fault_FAULT_NONE || !pause.For(waiting, RetryDelay) {
			return response, done, err
		}
	}
}
