package jobs

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func resources(cpu, memory, cpuLimit, memoryLimit string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpuLimit), corev1.ResourceMemory: resource.MustParse(memoryLimit)},
	}
}

// withDefaults lays given over defaults, and moves a default that would leave a
// request above its limit.
func withDefaults(given *corev1.ResourceRequirements, defaults corev1.ResourceRequirements) corev1.ResourceRequirements {
	if given == nil {
		return defaults
	}
	for name, request := range given.Requests {
		defaults.Requests[name] = request
		if limit, ok := defaults.Limits[name]; ok && limit.Cmp(request) < 0 {
			defaults.Limits[name] = request
		}
	}
	for name, limit := range given.Limits {
		defaults.Limits[name] = limit
		if request := defaults.Requests[name]; request.Cmp(limit) > 0 {
			defaults.Requests[name] = limit
		}
	}
	return defaults
}

// reserveStorage asks for the disk of a whole pod, whose containers' requests the kubelet pools for its volumes.
// GKE Autopilot evicts a pod beyond its request, which is 1Gi by default. The limit is for a LimitRange, whose default may be less.
func reserveStorage(container *corev1.Container, size resource.Quantity) {
	container.Resources.Requests[corev1.ResourceEphemeralStorage] = size
	container.Resources.Limits[corev1.ResourceEphemeralStorage] = size
}

func setsStorage(r corev1.ResourceRequirements) bool {
	return !r.Requests.StorageEphemeral().IsZero() || !r.Limits.StorageEphemeral().IsZero()
}
