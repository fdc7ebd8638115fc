package supervisor

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/server/component"
)

// What the cache holds of one namespace.
const (
	maxTriggers      = 1000     // +limit=namespace-triggers
	maxTriggerBytes  = 16 << 20 // +limit=namespace-trigger-bytes
	maxFunctions     = 10_000   // +limit=namespace-trigger-functions
	maxFunctionBytes = 8 << 20
)

// CacheOptions keeps only the metadata that a runner reads.
func CacheOptions() cache.Options {
	return cache.Options{DefaultTransform: func(cached any) (any, error) {
		if object, ok := cached.(client.Object); ok {
			trim(object)
		}
		return cached, nil
	}}
}

func trim(object client.Object) {
	var annotations []string
	if _, isTrigger := object.(*v1alpha1.Trigger); isTrigger {
		annotations = []string{api.AnnotationFire, api.AnnotationFireBody}
	}
	informer.TrimMeta(object, annotations...)
	object.SetLabels(nil)
	object.SetOwnerReferences(nil)
}

// CacheBudgets bound each namespace's part of that cache.
func CacheBudgets() []informer.Budget {
	return []informer.Budget{
		{Kind: &v1alpha1.Trigger{}, Objects: maxTriggers, Bytes: maxTriggerBytes, Reported: saysOverBudget},
		{Kind: functionMetadata(), Objects: maxFunctions, Bytes: maxFunctionBytes},
	}
}

func saysOverBudget(trigger client.Object) bool {
	return component.SaysOverBudget(trigger, trigger.(*v1alpha1.Trigger).Status.Conditions)
}

func functionMetadata() *metav1.PartialObjectMetadata {
	function := &metav1.PartialObjectMetadata{}
	function.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Function"))
	return function
}
