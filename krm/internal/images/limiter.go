package images

import (
	"context"
	"errors"
	"fmt"

	"simmer.dev/simmer/internal/x/fairshare"
)

// A lookup outlives its call, so calls do not bound lookups. One slow registry takes only a part of each limit.
const (
	maxLookups            = 32   // +limit=image-lookups
	maxLookupsPerRegistry = 8    // +limit=image-lookups-per-registry
	maxWaiting            = 2048 // +limit=queued-image-lookups
	maxWaitingPerRegistry = 256  // +limit=queued-image-lookups-per-registry
)

// ErrBusy says that an image had no turn to be looked up.
var ErrBusy = errors.New("too many other images are being looked up; try again")

// A lookupLimiter limits the lookups that run, and those that run or wait, by registry.
type lookupLimiter struct {
	running, admitted *fairshare.Semaphore
}

func newLookupLimiter() *lookupLimiter {
	return &lookupLimiter{
		running:  fairshare.NewSemaphore(maxLookups, maxLookupsPerRegistry),
		admitted: fairshare.NewSemaphore(maxLookups+maxWaiting, maxLookupsPerRegistry+maxWaitingPerRegistry),
	}
}

// run calls lookUp when it is its turn.
func (l *lookupLimiter) run(ctx context.Context, registry string, lookUp func() (Image, error)) (Image, error) {
	leave, ok := l.admitted.TryAcquire(registry, 1)
	if !ok {
		return Image{}, ErrBusy
	}
	defer leave()
	release, ok := l.running.Acquire(ctx, registry, 1)
	if !ok {
		return Image{}, fmt.Errorf("%w (%w)", ErrBusy, ctx.Err())
	}
	defer release()
	return lookUp()
}
