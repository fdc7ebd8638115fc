package server

import (
	"context"
	"sync"
)

// A semaphore bounds how much of one kind of work is under way, in all and for each namespace.
type semaphore struct {
	limit, namespaceLimit int

	mu          sync.Mutex
	total       int
	byNamespace map[string]int
	released    chan struct{} // closed and replaced at each release
}

func newSemaphore(limit, namespaceLimit int) *semaphore {
	return &semaphore{limit: limit, namespaceLimit: namespaceLimit, byNamespace: map[string]int{}, released: make(chan struct{})}
}

// tryAcquire returns false if there is no room, and then a channel that says when to try again.
func (s *semaphore) tryAcquire(namespace string) (ok bool, retry <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total >= s.limit || s.byNamespace[namespace] >= s.namespaceLimit {
		return false, s.released
	}
	s.total++
	s.byNamespace[namespace]++
	return true, nil
}

// acquire waits until there is room.
func (s *semaphore) acquire(ctx context.Context, namespace string) error {
	for {
		ok, retry := s.tryAcquire(namespace)
		if ok {
			return nil
		}
		select {
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *semaphore) release(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	s.byNamespace[namespace]--
	if s.byNamespace[namespace] == 0 {
		delete(s.byNamespace, namespace)
	}
	close(s.released)
	s.released = make(chan struct{})
}
