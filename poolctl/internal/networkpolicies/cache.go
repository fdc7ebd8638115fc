package networkpolicies

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/network/isolation"
)

// maxCachedSpecBytes has room for some fifty ports.
const maxCachedSpecBytes = 1 << 10

// Cached says which NetworkPolicies, and what of them, the manager's cache is to hold.
func Cached() cache.ByObject {
	return cache.ByObject{Label: isolation.Labels().AsSelector(), Transform: trim}
}

// trim keeps a policy small, whatever a tenant has put in it. One that loses its
// spec here differs from what is wanted, and so is written again.
func trim(object any) (any, error) {
	policy, ok := object.(*networkingv1.NetworkPolicy)
	if !ok {
		return object, nil
	}
	kept := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{
		Namespace: policy.Namespace, Name: policy.Name, UID: policy.UID, ResourceVersion: policy.ResourceVersion,
		Labels: labels.Set{api.LabelEnvironment: policy.Labels[api.LabelEnvironment]},
	}}
	if isolation.IsManaged(policy) && policy.Spec.Size() <= maxCachedSpecBytes {
		kept.Spec = policy.Spec
	}
	return kept, nil
}
