package informer

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestNamespacesTakeTurnsInAFairQueue(t *testing.T) {
	queue := NewFairQueue("", workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()
	for _, name := range []string{"a1", "a2", "a3", "a1", "b1", "b2", "c1"} {
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: name[:1], Name: name}})
	}
	var got []string
	for queue.Len() > 0 {
		request, _ := queue.Get()
		got = append(got, request.Name)
	}
	if want := []string{"a1", "b1", "c1", "a2", "b2", "a3"}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}
