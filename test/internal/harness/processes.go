package harness

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PID returns the number of a container's main process, on the node that has the pod.
func (h *Harness) PID(pod *corev1.Pod, container string) int {
	h.t.Helper()
	id := h.containerID(pod, container)
	for task := range strings.Lines(h.NodeOf(pod).Run("ctr", "--namespace=k8s.io", "tasks", "list")) {
		if fields := strings.Fields(task); fields[0] == id {
			pid, err := strconv.Atoi(fields[1])
			h.Must(err)
			return pid
		}
	}
	h.t.Fatalf("the container %s of the pod %s is not running", container, pod.Name)
	return 0
}

// containerID returns containerd's name for the container that the given copy of the pod reports.
func (h *Harness) containerID(pod *corev1.Pod, container string) string {
	h.t.Helper()
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, id, ok := strings.Cut(status.ContainerID, "://"); ok && status.Name == container {
			return id
		}
	}
	h.t.Fatalf("the pod %s has started no container named %s", pod.Name, container)
	return ""
}
