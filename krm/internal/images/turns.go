package images

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A lookup outlives its call, so calls do not bound lookups. One slow registry takes only a part of each limit.
const (
	maxLookups            = 32
	maxLookupsPerRegistry = 8
	maxWaiting            = 2048
	maxWaitingPerRegistry = 256
)

// ErrBusy says that an image had no turn to be looked up.
var ErrBusy = errors.New("too many other images are being looked up; try again")

// turns limits the lookups that run, and those that wait.
type turns struct {
	running *semaphore.Weighted

	mu         sync.Mutex // guards the rest
	lookups    int
	registries map[string]*registryTurns
}

type registryTurns struct {
	running *semaphore.Weighted
	lookups int
}

func newTurns() *turns {
	return &turns{running: semaphore.NewWeighted(maxLookups), registries: map[string]*registryTurns{}}
}

// run calls lookUp when it is its turn.
func (t *turns) run(ctx context.Context, registry string, lookUp func() (Image, error)) (Image, error) {
	own := t.join(registry)
	if own == nil {
		return Image{}, ErrBusy
	}
	defer t.leave(registry, own)
	for _, running := range []*semaphore.Weighted{own.running, t.running} {
		if err := running.Acquire(ctx, 1); err != nil {
			return Image{}, fmt.Errorf("%w (%w)", ErrBusy, err)
		}
		defer running.Release(1)
	}
	return lookUp()
}

// join returns nil if too many wait already.
func (t *turns) join(registry string) *registryTurns {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.registries[registry]
	if own == nil {
		own = &registryTurns{running: semaphore.NewWeighted(maxLookupsPerRegistry)}
	}
	if t.lookups >= maxLookups+maxWaiting || own.lookups >= maxLookupsPerRegistry+maxWaitingPerRegistry {
		return nil
	}
	t.registries[registry] = own
	t.lookups++
	own.lookups++
	return own
}

func (t *turns) leave(registry string, own *registryTurns) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lookups--
	own.lookups--
	if own.lookups == 0 {
		delete(t.registries, registry)
	}
}
