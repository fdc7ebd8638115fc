// Package hedge connects through a Service that still lists a pod on a lost node. An
// attempt that lands there gets no answer, and only another can land elsewhere.
package hedge

import (
	"context"
	"io"
	"time"
)

// delay is far longer than a handshake takes inside a cluster.
const delay = 500 * time.Millisecond

// Dial calls dial again and again while no call has connected, and returns the first
// connection. It leaves a slow call running, since its peer may only be busy. It fails once
// every call has, so dial must return when its context ends, which is at most after timeout.
func Dial[C io.Closer](ctx context.Context, timeout time.Duration, dial func(context.Context) (C, error)) (C, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type outcome struct {
		conn C
		err  error
	}
	outcomes, returned := make(chan outcome), make(chan struct{})
	defer close(returned)
	attempt := func() {
		conn, err := dial(ctx)
		select {
		case outcomes <- outcome{conn, err}:
		case <-returned:
			if err == nil {
				_ = conn.Close() // Nothing was sent on it.
			}
		}
	}

	again := time.NewTicker(delay)
	defer again.Stop()
	go attempt()
	for running := 1; ; {
		select {
		case <-again.C:
			if ctx.Err() == nil {
				running++
				go attempt()
			}
		case got := <-outcomes:
			running--
			if got.err == nil || running == 0 {
				return got.conn, got.err
			}
		}
	}
}
