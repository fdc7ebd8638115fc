package routes

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/routepath"
)

const (
	// smallSpecBytes is less than a cache spends on any object, so such a spec is always kept.
	smallSpecBytes = 1 << 10
	// maxCachedBytes bounds the larger specs of one namespace. It is more than a Budget admits.
	maxCachedBytes = maxBytes * 3 / 4

	// trimmedAnnotation is on the cache's copy alone, and holds a key of trimmed.
	trimmedAnnotation = "trimmed"
)

var trimmed = map[string]*Refusal{
	"spec": {api.ReasonInvalidRoute, fmt.Sprintf(
		"the spec holds more than %d KiB of text; shorten its headers or origins", routepath.MaxSpecBytes>>10)},
	"namespace": {api.ReasonOverBudget,
		"the Routes of this namespace are so far over their budget that routers have not kept this one; delete some, and then change or annotate it"},
}

func whyTrimmed(route *v1alpha1.Route) *Refusal { return trimmed[route.Annotations[trimmedAnnotation]] }

// A Trimmer cuts Routes down before they enter a cache, which also holds those that
// a Budget refuses. It is safe for concurrent use, and its zero value is ready.
type Trimmer struct {
	mu sync.Mutex
	// large has the size of each spec that is not small, by namespace.
	large map[string]*sizes
}

type sizes struct {
	byUID map[types.UID]int
	total int
}

// Trim removes from a Route's spec, status and annotations what a router does not read, or may not keep.
func (t *Trimmer) Trim(route *v1alpha1.Route) {
	status := v1alpha1.RouteStatus{Tenure: route.Status.Tenure}
	if ready := meta.FindStatusCondition(route.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		status.Conditions = []metav1.Condition{{Type: ready.Type, Status: ready.Status, Reason: ready.Reason, ObservedGeneration: ready.ObservedGeneration}}
	}
	route.Status = status

	drop := func(why string) {
		route.Spec, route.Annotations = v1alpha1.RouteSpec{}, map[string]string{trimmedAnnotation: why}
	}
	t.Forget(route)
	switch size := routepath.Size(&route.Spec); {
	case size == 0 && whyTrimmed(route) != nil: // A cache may trim an object twice.
		drop(route.Annotations[trimmedAnnotation])
	case size > routepath.MaxSpecBytes:
		drop("spec")
	case size > smallSpecBytes && !t.keep(route, size):
		drop("namespace")
	default:
		route.Annotations = nil
	}
}

func (t *Trimmer) keep(route *v1alpha1.Route, size int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.large == nil {
		t.large = map[string]*sizes{}
	}
	kept := t.large[route.Namespace]
	if kept == nil {
		kept = &sizes{byUID: map[types.UID]int{}}
		t.large[route.Namespace] = kept
	}
	if kept.total+size > maxCachedBytes {
		return false
	}
	kept.byUID[route.UID] = size
	kept.total += size
	return true
}

// Forget frees the room of a Route that has left the cache.
func (t *Trimmer) Forget(route *v1alpha1.Route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.large[route.Namespace]
	if kept == nil {
		return
	}
	kept.total -= kept.byUID[route.UID]
	delete(kept.byUID, route.UID)
	if len(kept.byUID) == 0 {
		delete(t.large, route.Namespace)
	}
}
