//go:build e2e

package bench

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/bench/internal/usage"
	"simmer.dev/simmer/test/internal/harness"
)

// BenchmarkFetcherMemory reports the largest of several fetchers that poolctl is connected to, and of their supervisors.
func BenchmarkFetcherMemory(b *testing.B) {
	const pods = 3
	h := newTidyHarness(b)
	pool := h.Pool("python", harness.Python, pods)
	h.Function("hello", "python", harness.Files{"main.py": "def main(): return 'hi'"})
	h.Get(h.Route("hello").Spec.Path)
	claimed := h.AwaitInstances("hello", 1)
	awaitPods(h, pods+1)
	time.Sleep(10 * time.Second) // What is measured is a fetcher that has had nothing to do.

	for _, state := range []struct {
		name string
		pods []*corev1.Pod
	}{{"spare", h.Spares(pool.Name)}, {"claimed", claimed}} {
		for _, process := range []struct {
			name, container string
			atMost          float64
		}{{"fetcher", api.FetcherName, 15}, {"supervisor", harness.RuntimeContainer, 0}} {
			var resident, anonymous []float64
			for _, pod := range state.pods {
				memory := usage.MemoryOf(b, h.PID(pod, process.container))
				resident, anonymous = append(resident, memory.Resident), append(anonymous, memory.Anonymous)
			}
			measure := "Idle " + process.name + " of a " + state.name + " pod, "
			record(b, figures.Figure{Measure: measure + "resident", Unit: "MiB", Samples: len(resident), Value: slices.Max(resident), AtMost: process.atMost})
			record(b, figures.Figure{Measure: measure + "anonymous", Unit: "MiB", Samples: len(anonymous), Value: slices.Max(anonymous)})
		}
	}
}

// BenchmarkFetcherCPU reports what idle fetchers use. One beside a runtime of Fission's has to poll it.
func BenchmarkFetcherCPU(b *testing.B) {
	const pods, idle = 10, 30 * time.Second
	h := newTidyHarness(b)
	h.Pool("fission", harness.Fission, pods)
	var pids []int
	for _, pod := range h.Spares("fission") {
		pids = append(pids, h.PID(pod, api.FetcherName))
	}
	before := usage.CPU(b, pids...)
	time.Sleep(idle)
	cores := (usage.CPU(b, pids...) - before).Seconds() / idle.Seconds() / float64(len(pids))
	// The target is well within the 5 that it requests.
	record(b, figures.Figure{Measure: "Idle fetcher beside a runtime of Fission's, CPU", Unit: "millicores", Samples: len(pids), Value: 1000 * cores, AtMost: 2})
}
