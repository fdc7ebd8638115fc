package policy

import (
	"cmp"
	"maps"

	"simmer.dev/simmer/api/v1alpha1"
)

// Injection returns the patches of the enforced Policies as one. Lists and maps
// add up, and of two values for one thing the Policy whose name sorts first wins.
func (r Rules) Injection() v1alpha1.Injection {
	var all v1alpha1.Injection
	for _, policy := range r.policies {
		if modeOf(policy) != v1alpha1.PolicyEnforce {
			continue
		}
		sidecar, pod := &policy.Spec.Injection.Sidecar, &policy.Spec.Injection.Pod
		all.Sidecar.Image = cmp.Or(all.Sidecar.Image, sidecar.Image)
		all.Sidecar.ImagePullPolicy = cmp.Or(all.Sidecar.ImagePullPolicy, sidecar.ImagePullPolicy)
		all.Sidecar.Resources.Requests = mergeUnder(all.Sidecar.Resources.Requests, sidecar.Resources.Requests)
		all.Sidecar.Resources.Limits = mergeUnder(all.Sidecar.Resources.Limits, sidecar.Resources.Limits)
		all.Pod.Labels = mergeUnder(all.Pod.Labels, pod.Labels)
		all.Pod.Annotations = mergeUnder(all.Pod.Annotations, pod.Annotations)
		all.Pod.NodeSelector = mergeUnder(all.Pod.NodeSelector, pod.NodeSelector)
		all.Pod.ImagePullSecrets = append(all.Pod.ImagePullSecrets, pod.ImagePullSecrets...)
		all.Pod.Tolerations = append(all.Pod.Tolerations, pod.Tolerations...)
		all.Pod.RuntimeClassName = cmp.Or(all.Pod.RuntimeClassName, pod.RuntimeClassName)
	}
	return all
}

func mergeUnder[M ~map[K]V, K comparable, V any](first, second M) M {
	if len(second) == 0 {
		return first
	}
	both := maps.Clone(second)
	maps.Copy(both, first)
	return both
}
