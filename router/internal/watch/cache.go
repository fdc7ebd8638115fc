package watch

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/informer"
	"simmer.dev/simmer/router/internal/routes"
)

// CacheOptions limits a cache to what a router reads. It lists what to keep, since
// a tenant can make almost any other field large.
func CacheOptions(trimmer *routes.Trimmer) cache.Options {
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: informer.Having(api.LabelFunction)}},
		DefaultTransform: func(object any) (any, error) {
			switch object := object.(type) {
			case *v1alpha1.Route:
				trimmer.Trim(object)
				annotations := object.Annotations
				object.ObjectMeta = identity(&object.ObjectMeta)
				object.Annotations = annotations
			case *corev1.Pod:
				*object = corev1.Pod{ObjectMeta: identity(&object.ObjectMeta), Status: liveness(&object.Status)}
			case *metav1.PartialObjectMetadata:
				object.ObjectMeta = identity(&object.ObjectMeta)
			case *v1alpha1.Invocation:
				object.ObjectMeta = identity(&object.ObjectMeta)
			}
			return object, nil
		},
	}
}

func identity(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Generation: meta.Generation,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

// liveness keeps the phase, and the restarts that have happened or are about to.
func liveness(status *corev1.PodStatus) corev1.PodStatus {
	kept := corev1.PodStatus{Phase: status.Phase}
	for name, count := range informer.Restarts(&corev1.Pod{Status: *status}) {
		kept.ContainerStatuses = append(kept.ContainerStatuses, corev1.ContainerStatus{Name: name, RestartCount: count})
	}
	return kept
}
