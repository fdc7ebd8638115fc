//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/bench/internal/usage"
	"simmer.dev/simmer/test/internal/harness"
)

const (
	routerPort  = 8080
	runtimePort = 8888

	warmConnections = 32
	warmRounds      = 9
	warmRound       = 2 * time.Second
	warmAnswer      = "hello\n"
)

// BenchmarkWarmCalls compares one router with nginx, which takes the router's place: in its network
// namespace and its cgroup, in front of the same pod.
func BenchmarkWarmCalls(b *testing.B) {
	h := harness.New(b)
	route, instance := warmFunction(h)
	pod := h.Replica(harness.Router)
	router := routerProxy(h, pod)
	nginx := startNginx(b, h, pod, harness.At(instance, runtimePort))

	compareProxies(b, h, route.Spec.Path, router, nginx)
	if counted := h.Metric(pod, "simmer_function_calls_total", "namespace="+h.Namespace, "code=2xx"); counted < float64(router.answered) {
		b.Fatalf("the router answered %d calls, and its metrics count %.0f", router.answered, counted)
	}
	for _, figure := range []figures.Figure{
		{Measure: "Warm calls, 32 connections", Unit: "req/s", Value: router.rates.Median(), Reference: nginx.rates.Median(), AtLeast: 0.8},
		{Measure: "Warm call, p50", Unit: "ms", Value: router.p50s.Median(), Reference: nginx.p50s.Median()},
		{Measure: "Warm call, p99", Unit: "ms", Value: router.p99s.Median(), Reference: nginx.p99s.Median(), AtMost: 1.5},
		{Measure: "Warm call, the proxy's CPU", Unit: "µs", Value: router.costs.Median(), Reference: nginx.costs.Median()},
	} {
		figure.Against, figure.Samples = "nginx", warmRounds
		record(b, figure)
	}
}

// warmFunction starts the one instance of a Go function that answers six bytes.
func warmFunction(h *harness.Harness) (*v1alpha1.Route, *corev1.Pod) {
	pool := h.Pool("go", harness.Fission, 1)
	h.Function("hello", "go", harness.Files{"main": warmAnswer}, func(f *v1alpha1.Function) {
		// No call queues, however the routers share the slots.
		f.Spec.Scaling.Concurrency = new(int32(8 * warmConnections))
		f.Spec.Scaling.MinInstances, f.Spec.Scaling.MaxInstances = 1, 1
	})
	route := h.Route("hello")
	h.Get(route.Spec.Path)
	instance := h.AwaitInstances("hello", 1)[0]
	h.AwaitRollout(pool)
	return route, instance
}

// A proxy is something to put under load, and what each round showed of it.
type proxy struct {
	at harness.Endpoint
	// pids are its processes on the node.
	pids []int

	rates, p50s, p99s figures.Samples
	// costs are microseconds of its CPU for each call.
	costs    figures.Samples
	answered int
}

func routerProxy(h *harness.Harness, pod *corev1.Pod) *proxy {
	return &proxy{at: harness.At(pod, routerPort), pids: []int{routerProcess(h, pod)}}
}

func routerProcess(h *harness.Harness, pod *corev1.Pod) int {
	return h.PID(pod, string(harness.Router))
}

// compareProxies has two proxies take turns, and turns at going first.
func compareProxies(b *testing.B, h *harness.Harness, path string, first, second *proxy) {
	for _, p := range []*proxy{first, second} {
		h.Eventually(string(p.at)+" passes on the function's answer", func() error {
			response, err := p.at.DoOnce(h.Context(), harness.Request{Path: path})
			if err == nil && (response.Status != http.StatusOK || response.Body != warmAnswer) {
				err = fmt.Errorf("got %s", response)
			}
			return err
		})
		runWrk(b, p.at.URL(path), warmConnections, time.Second) // Opens its connections to the pod.
	}
	for range warmRounds {
		first.takeRound(b, path)
		second.takeRound(b, path)
		first, second = second, first
	}
}

func (p *proxy) takeRound(b *testing.B, path string) {
	before := usage.CPU(b, p.pids...)
	seen := runWrk(b, p.at.URL(path), warmConnections, warmRound)
	p.costs = append(p.costs, float64((usage.CPU(b, p.pids...)-before).Microseconds())/float64(seen.Requests))
	p.rates, p.p50s, p.p99s = append(p.rates, seen.perSecond()), append(p.p50s, seen.P50), append(p.p99s, seen.P99)
	p.answered += seen.Requests
}
