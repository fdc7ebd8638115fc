// Package inflight bounds how many requests of a burst are under way at once.
package inflight

import (
	"context"
	"time"

	"simmer.dev/simmer/internal/x/fairshare"
)

const (
	maxRequests     = 64
	maxPerNamespace = 16
)

// A Limiter admits requests in order of arrival. No namespace can fill it, so one
// tenant's backlog does not hold up another's work. It is safe for concurrent use.
type Limiter struct {
	requests *fairshare.Semaphore
	maxHold  time.Duration
}

// NewLimiter returns a Limiter that stops counting a request once it has taken
// maxHold, since by then it waits for something, and is no load on anything.
func NewLimiter(maxHold time.Duration) *Limiter {
	return &Limiter{requests: fairshare.NewSemaphore(maxRequests, maxPerNamespace), maxHold: maxHold}
}

// Acquire waits until a request is admitted, or ctx ends. release may be called more than once.
func (l *Limiter) Acquire(ctx context.Context, namespace string) (release func(), err error) {
	end, ok := l.requests.Acquire(ctx, namespace, 1)
	if !ok {
		return nil, ctx.Err()
	}
	overdue := time.AfterFunc(l.maxHold, end)
	return func() {
		if overdue.Stop() {
			end()
		}
	}, nil
}
