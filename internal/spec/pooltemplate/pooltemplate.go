// Package pooltemplate reads and amends a pool's pod template, so that the injector
// and those who work with its pods agree on what it means.
package pooltemplate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
)

// AnnotationDefaultContainer names the container that kubectl picks.
const AnnotationDefaultContainer = "kubectl.kubernetes.io/default-container"

// meshProxies may put themselves first in a pod before it reaches Simmer.
var meshProxies = []string{"istio-proxy", "linkerd-proxy"}

// RuntimeContainer returns the container in which a pool's pod runs functions.
// It returns nil if the pod lacks the one that its annotation names.
func RuntimeContainer(pod *corev1.PodTemplateSpec) *corev1.Container {
	if i, _ := RuntimeIndex(pod); i >= 0 {
		return &pod.Spec.Containers[i]
	}
	return nil
}

// RuntimeIndex finds the runtime container, or returns -1. It also reports
// whether there were several with nothing but their order to go by.
func RuntimeIndex(pod *corev1.PodTemplateSpec) (index int, guessed bool) {
	names := ContainerNames(pod)
	if name, ok := pod.Annotations[api.AnnotationContainer]; ok {
		return slices.Index(names, name), false
	}
	for _, name := range []string{"runtime", pod.Annotations[AnnotationDefaultContainer], pod.Labels[api.LabelEnvironment]} {
		if i := slices.Index(names, name); i >= 0 {
			return i, false
		}
	}
	if len(names) == 0 {
		return -1, false
	}
	first := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(meshProxies, name) })
	return max(first, 0), len(names) > 1
}

// ContainerNames lists the pod's containers, without its init containers.
func ContainerNames(pod *corev1.PodTemplateSpec) []string {
	names := make([]string, len(pod.Spec.Containers))
	for i := range pod.Spec.Containers {
		names[i] = pod.Spec.Containers[i].Name
	}
	return names
}

// DropLabels returns the labels that api.AnnotationDropLabels lists.
func DropLabels(annotations map[string]string) []string {
	var keys []string
	for key := range strings.SplitSeq(annotations[api.AnnotationDropLabels], ",") {
		key = strings.TrimSpace(key)
		if key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
