package pooltemplate

import (
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
)

// DefaultRuntimePort is where a pod serves calls, unless api.AnnotationPort says otherwise.
const DefaultRuntimePort = 8888

// FetcherPort returns where a pod's fetcher listens for poolctl. It is zero for a
// pod that the injector did not make.
func FetcherPort(pod *corev1.PodSpec) int32 {
	if pod.HostNetwork {
		return 0
	}
	for _, container := range pod.InitContainers {
		for _, port := range container.Ports {
			if container.Name == api.FetcherName && port.Name == api.FetcherName {
				return port.ContainerPort
			}
		}
	}
	return 0
}
