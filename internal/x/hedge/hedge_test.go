package hedge

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type conn struct{ open *atomic.Int32 }

func (c conn) Close() error {
	c.open.Add(-1)
	return nil
}

func TestDialReturnsTheFirstConnectionAndLeavesNoOther(t *testing.T) {
	const timeout = 3200 * time.Millisecond
	refused := errors.New("refused")
	type peer func(context.Context) error
	var (
		well   peer = func(context.Context) error { return nil }
		closed peer = func(context.Context) error { return refused }
		lost   peer = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		busy   peer = func(context.Context) error { time.Sleep(1200 * time.Millisecond); return nil }
	)
	for name, tc := range map[string]struct {
		// peers take the attempts in turn, and the last takes the rest.
		peers []peer
		took  time.Duration
		err   error
	}{
		"well":            {[]peer{well}, 0, nil},
		"closed":          {[]peer{closed}, 0, refused},
		"lost twice":      {[]peer{lost, lost, well}, 2 * delay, nil},
		"lost and closed": {[]peer{lost, closed, well}, 2 * delay, nil},
		"all lost":        {[]peer{lost}, timeout, context.DeadlineExceeded},
		"all busy":        {[]peer{busy}, 1200 * time.Millisecond, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts, open atomic.Int32
				start := time.Now()
				got, err := Dial(t.Context(), timeout, func(ctx context.Context) (conn, error) {
					if err := tc.peers[min(int(attempts.Add(1)), len(tc.peers))-1](ctx); err != nil {
						return conn{}, err
					}
					open.Add(1)
					return conn{&open}, nil
				})
				if took := time.Since(start); !errors.Is(err, tc.err) || took != tc.took {
					t.Fatalf("got %v after %s, want %v after %s", err, took, tc.err, tc.took)
				}
				if err == nil {
					got.Close()
				}
				time.Sleep(timeout)
				if n := open.Load(); n != 0 {
					t.Errorf("%d connections are left open", n)
				}
			})
		})
	}
}
