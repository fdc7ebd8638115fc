package harness

import (
	"strconv"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// Kill sends SIGKILL to a container's main process, as the kernel does when memory runs out.
func (h *Harness) Kill(pod *corev1.Pod, container string) {
	h.t.Helper()
	h.Signal(pod, container, syscall.SIGKILL)
}

// Signal signals the main process of the container that the given copy of the pod reports.
// It does not need the API server.
func (h *Harness) Signal(pod *corev1.Pod, container string, signal syscall.Signal) {
	h.t.Helper()
	h.NodeOf(pod).Run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal", strconv.Itoa(int(signal)), h.containerID(pod, container))
}

// PauseAPIServer freezes the API server until resume is called or the test ends.
// Meanwhile Call and Get work, but whatever reads or writes an object hangs.
func (h *Harness) PauseAPIServer() (resume func()) {
	h.t.Helper()
	h.Service()
	return h.FirstNode().pause("kube-apiserver")
}

// Cut silently drops packets between a pod and each of the others, also on open
// connections and through Services, until heal is called or the test ends.
func (h *Harness) Cut(pod *corev1.Pod, others ...*corev1.Pod) (heal func()) {
	h.t.Helper()
	node := h.NodeOf(pod)
	// The mangle table comes before kube-proxy's rules that accept established connections.
	drop := func(action string) {
		for _, other := range others {
			a, b := pod.Status.PodIP, other.Status.PodIP
			node.Run("iptables", "--wait", "--table", "mangle", action, "FORWARD", "--source", a, "--destination", b, "--jump", "DROP")
			node.Run("iptables", "--wait", "--table", "mangle", action, "FORWARD", "--source", b, "--destination", a, "--jump", "DROP")
		}
	}
	drop("--insert")
	return node.undo(func() { drop("--delete") })
}

// undo returns a function that runs f once, and sees that it has run by the end of the test.
func (h *Harness) undo(f func()) func() {
	var done sync.Once // Unlike sync.OnceFunc, it lets f end the test.
	once := func() { done.Do(f) }
	h.t.Cleanup(once)
	return once
}
