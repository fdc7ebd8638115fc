// Package fairshare divides something scarce, such as memory, between namespaces.
package fairshare

import (
	"container/list"
	"context"
	"sync"
)

// A Budget lets a namespace hold no more than its share, and no more than it leaves
// free. So shares shrink as the pool fills, and those who hold much cannot take the
// last of it from those who hold little. It is safe for concurrent use.
type Budget struct {
	share, floor int64

	mu sync.Mutex // guards the fields below
	// free is negative when floors have overdrawn the pool.
	free int64
	held map[string]int64
	// waiting has each namespace's *waiter, oldest first.
	waiting map[string]*list.List
}

type waiter struct {
	amount  int64
	granted chan struct{}
}

// New returns a Budget of that total, in which one namespace may hold share, which
// is at most half of it. No single amount may be above the share.
func New(total, share int64) *Budget { return NewWithFloor(total, share, 0) }

// NewWithFloor is New for what may be held for ever, so that enough namespaces could leave
// nothing. Each may hold floor however full the pool is, and the total can be passed by that much.
func NewWithFloor(total, share, floor int64) *Budget {
	return &Budget{share: share, floor: floor, free: total, held: map[string]int64{}, waiting: map[string]*list.List{}}
}

// TryAcquire takes an amount if it can do so at once, and reports whether it did.
func (p *Budget) TryAcquire(namespace string, amount int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting[namespace] == nil && p.take(namespace, amount)
}

// Acquire takes an amount, after those of the namespace that asked earlier. If ctx
// ends first, it takes nothing.
func (p *Budget) Acquire(ctx context.Context, namespace string, amount int64) error {
	w := &waiter{amount, make(chan struct{})}
	p.mu.Lock()
	if p.waiting[namespace] == nil {
		p.waiting[namespace] = list.New()
	}
	place := p.waiting[namespace].PushBack(w)
	p.grant(namespace)
	p.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	default:
	}
	p.waiting[namespace].Remove(place)
	p.grant(namespace)
	return ctx.Err()
}

// Release gives an amount back.
func (p *Budget) Release(namespace string, amount int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free += amount
	p.held[namespace] -= amount
	if p.held[namespace] == 0 {
		delete(p.held, namespace)
	}
	for namespace := range p.waiting {
		p.grant(namespace)
	}
}

func (p *Budget) take(namespace string, amount int64) bool {
	if p.held[namespace]+amount > max(p.floor, min(p.share, p.free-amount)) {
		return false
	}
	p.free -= amount
	p.held[namespace] += amount
	return true
}

// grant serves the waiters of a namespace for as long as they fit.
func (p *Budget) grant(namespace string) {
	queue := p.waiting[namespace]
	for queue.Len() > 0 {
		w := queue.Front().Value.(*waiter)
		if !p.take(namespace, w.amount) {
			return
		}
		queue.Remove(queue.Front())
		close(w.granted)
	}
	delete(p.waiting, namespace)
}
