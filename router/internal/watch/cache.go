package watch

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/x/memlimit"
	"simmer.dev/simmer/router/internal/guard"
)

// What one namespace may have of a kind in the cache. It is no less than poolctl
// keeps with the same memory, so every Route whose status waits for a verdict gets one.
const (
	maxRoutes      = 20_000   // +limit=router-namespace-routes
	maxRouteBytes  = 32 << 20 // +limit=router-namespace-route-bytes
	maxObjects     = 10_000   // +limit=router-namespace-objects
	maxObjectBytes = 32 << 20
)

// Budgets covers every kind that a router caches. Like poolctl's, they grow with the memory limit.
func Budgets() []informer.Budget {
	budgets := []informer.Budget{{Kind: &v1alpha1.Route{}, Objects: maxRoutes, Bytes: maxRouteBytes, Required: func(route client.Object) bool {
		return guard.Needed(&route.(*v1alpha1.Route).Spec)
	}}}
	for _, kind := range []client.Object{functionMetadata(), &corev1.Pod{}, &v1alpha1.Invocation{}} {
		budgets = append(budgets, informer.Budget{Kind: kind, Objects: maxObjects, Bytes: maxObjectBytes})
	}
	return informer.Scaled(memlimit.Scale(), budgets)
}

// functionMetadata is all that is watched of Functions, so that no code enters the router.
func functionMetadata() *metav1.PartialObjectMetadata {
	function := &metav1.PartialObjectMetadata{}
	function.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Function"))
	return function
}

// CacheOptions limits a cache to what a router reads. It lists what to keep, since
// a tenant can make almost any other field large.
func CacheOptions() cache.Options {
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: informer.Having(api.LabelFunction)}},
		DefaultTransform: func(object any) (any, error) {
			switch object := object.(type) {
			case *v1alpha1.Route:
				object.ObjectMeta, object.Status = trimMeta(&object.ObjectMeta), trimRouteStatus(&object.Status)
			case *corev1.Pod:
				*object = corev1.Pod{ObjectMeta: trimMeta(&object.ObjectMeta), Status: trimPodStatus(&object.Status)}
			case *metav1.PartialObjectMetadata:
				object.ObjectMeta = trimMeta(&object.ObjectMeta)
			case *v1alpha1.Invocation:
				object.ObjectMeta = trimMeta(&object.ObjectMeta)
			}
			return object, nil
		},
	}
}

func trimMeta(of *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: of.Namespace, Name: of.Name, UID: of.UID, ResourceVersion: of.ResourceVersion, Generation: of.Generation,
		CreationTimestamp: of.CreationTimestamp, DeletionTimestamp: of.DeletionTimestamp,
	}
}

// trimRouteStatus keeps what decides conflicts between Routes.
func trimRouteStatus(status *v1alpha1.RouteStatus) v1alpha1.RouteStatus {
	kept := v1alpha1.RouteStatus{Tenure: status.Tenure}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		kept.Conditions = []metav1.Condition{{Type: ready.Type, Status: ready.Status, Reason: ready.Reason, ObservedGeneration: ready.ObservedGeneration}}
	}
	return kept
}

// trimPodStatus keeps the phase, and the restarts that have happened or are about to.
func trimPodStatus(status *corev1.PodStatus) corev1.PodStatus {
	kept := corev1.PodStatus{Phase: status.Phase}
	for name, count := range informer.Restarts(&corev1.Pod{Status: *status}) {
		kept.ContainerStatuses = append(kept.ContainerStatuses, corev1.ContainerStatus{Name: name, RestartCount: count})
	}
	return kept
}
