package pods

import corev1 "k8s.io/api/core/v1"

// AdminPortName names the port on which Simmer's own pods serve their probes.
const AdminPortName = "admin"

// Component names the component of a pod in Simmer's namespace. It is empty for any other pod there.
func Component(pod *corev1.Pod) string {
	if pod.Labels["app.kubernetes.io/name"] != "simmer" {
		return ""
	}
	return pod.Labels["app.kubernetes.io/component"]
}

// AdminPort is zero if the pod has none.
func AdminPort(pod *corev1.Pod) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == AdminPortName {
				return port.ContainerPort
			}
		}
	}
	return 0
}
