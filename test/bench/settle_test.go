//go:build e2e

package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/test/internal/harness"
)

var maxRounds = flag.Int("rounds", 0, "if above 0, the most rounds to take of a benchmark that starts pods in each")

// rounds returns how many rounds to take of a benchmark that calls for so many.
func rounds(full int) int {
	if *maxRounds > 0 {
		return min(*maxRounds, full)
	}
	return full
}

// newTidyHarness is harness.New, but its pods have stopped by the time the next benchmark starts.
func newTidyHarness(b *testing.B) *harness.Harness {
	var h *harness.Harness
	b.Cleanup(func() { // Registered first, so it runs after the namespace's deletion.
		if h != nil {
			// The namespace's controller would wait five seconds before it did this.
			h.Must(client.IgnoreNotFound(h.Client.DeleteAllOf(h.Context(), &corev1.Pod{}, client.InNamespace(h.Namespace))))
			awaitPods(h, 0)
		}
	})
	h = harness.New(b)
	return h
}

// awaitPods waits until the namespace has just so many pods, all of them Ready.
func awaitPods(h *harness.Harness, count int) {
	h.Eventually(fmt.Sprintf("there are %d pods, all Ready", count), func() error {
		pods := h.Pods(nil)
		for _, pod := range pods {
			if !isReady(pod) {
				return fmt.Errorf("%s is not", pod.Name)
			}
		}
		if len(pods) != count {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// awaitIdleCores lets what the last step set off in the kubelet and the controllers die down: it returns
// once the cores have been mostly idle for a moment. On a machine that never is, it gives up.
func awaitIdleCores(b *testing.B) {
	const (
		window    = 60 * time.Millisecond
		attempts  = 25
		idleShare = 0.8
	)
	idle, total := cpuTicks(b)
	for range attempts {
		time.Sleep(window)
		idleBefore, totalBefore := idle, total
		idle, total = cpuTicks(b)
		if idle-idleBefore >= idleShare*(total-totalBefore) {
			return
		}
	}
}

func cpuTicks(b *testing.B) (idle, total float64) {
	stat, err := os.ReadFile("/proc/stat")
	must(b, err)
	var user, nice, system float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f", &user, &nice, &system, &idle)
	must(b, err)
	return idle, user + nice + system + idle
}
