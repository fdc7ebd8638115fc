package pooltemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"simmer.dev/simmer/api/v1alpha1"
)

// Add gives a pod what it lacks of a Policy's patch. Its own values stay.
func Add(pod *corev1.PodTemplateSpec, add v1alpha1.PodPatch) {
	pod.Labels = withEntries(pod.Labels, add.Labels)
	pod.Annotations = withEntries(pod.Annotations, add.Annotations)
	spec := &pod.Spec
	spec.NodeSelector = withEntries(spec.NodeSelector, add.NodeSelector)
	spec.ImagePullSecrets = withItems(spec.ImagePullSecrets, add.ImagePullSecrets)
	spec.Tolerations = withItems(spec.Tolerations, add.Tolerations)
	if add.RuntimeClassName != "" && (spec.RuntimeClassName == nil || *spec.RuntimeClassName == "") {
		spec.RuntimeClassName = &add.RuntimeClassName
	}
}

func withEntries(own, add map[string]string) map[string]string {
	if len(add) == 0 {
		return own
	}
	return labels.Merge(add, own)
}

func withItems[T any](own, add []T) []T {
	all := slices.Clip(own)
	for _, item := range add {
		if !slices.ContainsFunc(all, func(other T) bool { return equality.Semantic.DeepEqual(item, other) }) {
			all = append(all, item)
		}
	}
	return all
}
