package fairshare

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Semaphore is a weighted one, of which a namespace may hold only a share. A namespace's
// excess waits in a queue of its own, so no more than one share of it is ahead of the others.
// Unlike a Budget it can be used up, so it suits work that is soon over.
type Semaphore struct {
	total *semaphore.Weighted
	share int64

	mu     sync.Mutex // guards shares, and each one's users
	shares map[string]*share
}

type share struct {
	*semaphore.Weighted
	users int // those that hold some or wait for it
}

// NewSemaphore returns a Semaphore of the size total, of which each namespace may hold each.
func NewSemaphore(total, each int64) *Semaphore {
	return &Semaphore{total: semaphore.NewWeighted(total), share: each, shares: map[string]*share{}}
}

// Acquire waits for n, which must not be above a share, until ctx ends.
func (s *Semaphore) Acquire(ctx context.Context, namespace string, n int64) (release func(), ok bool) {
	return s.acquire(namespace, n, func(from *semaphore.Weighted) bool { return from.Acquire(ctx, n) == nil })
}

// TryAcquire is Acquire without the wait.
func (s *Semaphore) TryAcquire(namespace string, n int64) (release func(), ok bool) {
	return s.acquire(namespace, n, func(from *semaphore.Weighted) bool { return from.TryAcquire(n) })
}

// Len returns how many namespaces hold some or wait for it.
func (s *Semaphore) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.shares)
}

func (s *Semaphore) acquire(namespace string, n int64, take func(*semaphore.Weighted) bool) (func(), bool) {
	own := s.join(namespace)
	ok := take(own.Weighted)
	if !ok {
		s.leave(namespace)
		return nil, false
	}
	releaseOwn := func() {
		own.Release(n)
		s.leave(namespace)
	}
	ok = take(s.total)
	if !ok {
		releaseOwn()
		return nil, false
	}
	return func() {
		s.total.Release(n)
		releaseOwn()
	}, true
}

func (s *Semaphore) join(namespace string) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shares[namespace] == nil {
		s.shares[namespace] = &share{Weighted: semaphore.NewWeighted(s.share)}
	}
	s.shares[namespace].users++
	return s.shares[namespace]
}

func (s *Semaphore) leave(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shares[namespace].users--
	if s.shares[namespace].users == 0 {
		delete(s.shares, namespace)
	}
}
