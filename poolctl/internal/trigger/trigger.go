// Package trigger lets code outside a controller ask it to reconcile.
package trigger

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// A Trigger is a controller's source. Unlike source.Channel it takes a delay, and
// does not wait for the controller to start. Its zero value is ready to use.
type Trigger[T comparable] struct {
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[T]]
}

// Start implements source.TypedSource.
func (t *Trigger[T]) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[T]) error {
	t.queue.Store(&queue)
	return nil
}

// Pull asks for request to be reconciled after a delay. Until the controller
// starts it does nothing, because a controller begins with every object.
func (t *Trigger[T]) Pull(request T, after time.Duration) {
	if queue := t.queue.Load(); queue != nil {
		(*queue).AddAfter(request, after)
	}
}
