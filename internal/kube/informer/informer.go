// Package informer holds what the components share in watching the cluster.
package informer

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow calls set for every object of kind's type that is, or comes to be, in
// the cache, and remove for each that leaves. It returns once set has seen the
// objects that exist now. The calls come one at a time, even from a cache that has
// an informer for each of several namespaces.
func Follow[T client.Object](ctx context.Context, informers cache.Informers, kind T, set, remove func(T)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	var mu sync.Mutex // held around set and remove
	call := func(handle func(T), object any) {
		mu.Lock()
		defer mu.Unlock()
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if typed, ok := object.(T); ok {
			handle(typed)
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { call(set, object) },
		DeleteFunc: func(object any) { call(remove, object) },
		UpdateFunc: func(before, after any) {
			// After a gap in the watch, a name's new owner arrives as an update.
			if before.(client.Object).GetUID() != after.(client.Object).GetUID() {
				call(remove, before)
			}
			call(set, after)
		},
	})
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the list of %T: %w", kind, ctx.Err())
	}
}

// Having selects the objects that have a label, whatever its value.
func Having(label string) labels.Selector {
	exists, err := labels.NewRequirement(label, selection.Exists, nil)
	if err != nil {
		panic(err) // label is a constant
	}
	return labels.NewSelector().Add(*exists)
}
