// Package requeue lets code outside a controller ask it to reconcile.
package requeue

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A Source is a controller's source. Unlike source.Channel it takes a delay, and
// does not wait for the controller to start. Its zero value is ready to use.
type Source struct {
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[reconcile.Request]]
}

// Start implements source.Source.
func (s *Source) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.queue.Store(&queue)
	return nil
}

// Add asks for an object to be reconciled after a delay. Until the controller
// starts it does nothing, because a controller begins with every object.
func (s *Source) Add(name types.NamespacedName, after time.Duration) {
	if queue := s.queue.Load(); queue != nil {
		(*queue).AddAfter(reconcile.Request{NamespacedName: name}, after)
	}
}
