package server

import (
	"context"
	"sync"
)

// A write to S3 holds about 60 MiB of memory. The limit for a namespace keeps
// slow clients of one from holding up the rest.
const (
	maxWriters             = 8
	maxWritersPerNamespace = 2
)

// writers counts the writes that are under way.
type writers struct {
	mu          sync.Mutex
	total       int
	byNamespace map[string]int
	left        chan struct{} // closed and replaced when a write ends
}

func newWriters() *writers {
	return &writers{byNamespace: map[string]int{}, left: make(chan struct{})}
}

// enter waits until there is room for one more write.
func (w *writers) enter(ctx context.Context, namespace string) (leave func(), err error) {
	for {
		w.mu.Lock()
		left := w.left
		if w.total < maxWriters && w.byNamespace[namespace] < maxWritersPerNamespace {
			w.total++
			w.byNamespace[namespace]++
			w.mu.Unlock()
			return func() { w.leave(namespace) }, nil
		}
		w.mu.Unlock()
		select {
		case <-left:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (w *writers) leave(namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total--
	if w.byNamespace[namespace]--; w.byNamespace[namespace] == 0 {
		delete(w.byNamespace, namespace)
	}
	close(w.left)
	w.left = make(chan struct{})
}
