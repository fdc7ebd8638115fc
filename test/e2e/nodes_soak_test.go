//go:build e2e && soak

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// pastTheVerdict is longer than poolctl takes to find that a node is lost.
const pastTheVerdict = 25 * time.Second

func TestSoakLostNodeHasAnInstance(t *testing.T) {
	t.Run("killed", func(t *testing.T) { newSpreadFunction(t, harness.Python).loseInstance((*harness.ClusterNode).Kill) })
	t.Run("cut off", func(t *testing.T) { newSpreadFunction(t, harness.Python).loseInstance((*harness.ClusterNode).Cut) })
	t.Run("frozen with no loader", func(t *testing.T) { newSpreadFunction(t, harness.Fission).loseInstance((*harness.ClusterNode).Freeze) })
}

func TestSoakInstancesSpreadOverNodesThenZones(t *testing.T) {
	h := harness.New(t)
	nodes := append(h.Workers(2), h.FirstNode())
	// Both workers are in one zone, and the first node, which has no label, counts as another.
	for _, worker := range nodes[:2] {
		h.Kubectl("label", "node", worker.Name, corev1.LabelTopologyZone+"=a")
		t.Cleanup(func() { h.Kubectl("label", "node", worker.Name, corev1.LabelTopologyZone+"-") })
	}
	// The oldest spares, which would be claimed first, are on the workers.
	h.OnlyOn(nodes[:2]...)
	pool := h.Pool("pool", harness.Python, 4, evenlySpread)
	h.OnlyOn(nodes...)
	h.Update(pool, func() { pool.Spec.Replicas = new(int32(6)) })
	awaitPoolMetric(h, "simmer_pool_spare_pods", 6)

	function := h.Function("a", "pool", harness.Files{"main.py": "def main(): return 'hello'"}, instances(2, 3))
	perNode := func(count int) map[string]int {
		all := map[string]int{}
		for _, pod := range h.AwaitInstances("a", count) {
			all[pod.Spec.NodeName]++
		}
		return all
	}
	if got := perNode(2); got[h.FirstNode().Name] != 1 {
		t.Errorf("two instances are placed as %v, want one in each zone", got)
	}
	h.Update(function, func() { function.Spec.Scaling.MinInstances = 3 })
	if got := perNode(3); len(got) != 3 {
		t.Errorf("three instances are placed as %v, want one on each node", got)
	}
}

func TestSoakLostNodeHasAllOfAPoolsSpares(t *testing.T) {
	h := harness.New(t)
	worker := h.Workers(1)[0]
	h.OnlyOn(worker)
	h.Pool("pool", harness.Python, 2)
	function := routed(h, "a", h.NewLedger().Code("a", "v1", ""))
	// The scheduler may send the replacements to the lost node, as it would anywhere.
	h.OnlyOn(h.FirstNode(), worker)

	worker.Kill()
	lostAt := time.Now()
	mustHold(t, h.AwaitReason(function, api.ReasonNodeLost).Message, worker.Name)
	t.Logf("the status named the node after %s", time.Since(lostAt).Round(100*time.Millisecond))
	// An earlier call would have had a pod relabelled, and so replaced.
	if answer := h.Call(harness.Request{Path: h.Path("a")}); answer.Status != http.StatusOK {
		refused(t, answer, http.StatusServiceUnavailable, api.ReasonNodeLost)
		// Kubernetes takes 50 s to notice.
		h.Within(time.Until(lostAt.Add(50*time.Second+replacedLimit)), "cold starts resume", func() error {
			if answer := h.Call(harness.Request{Path: h.Path("a")}); answer.Status != http.StatusOK {
				return fmt.Errorf("got %s", answer)
			}
			return nil
		})
	}
	t.Logf("cold starts resumed after %s", time.Since(lostAt).Round(100*time.Millisecond))
	h.AwaitReason(function, api.ReasonReady)
	expectNoBlameOnPolicies(t, h)
}

func TestSoakLastInstanceOutlastsACutOfItsNode(t *testing.T) {
	h := harness.New(t)
	worker := h.Workers(1)[0]
	h.OnlyOn(worker)
	h.Pool("pool", harness.Python, 1)
	function := routed(h, "a", h.NewLedger().Code("a", "v1", ""), instances(1, 1))
	only := h.AwaitInstances("a", 1)[0]

	worker.Cut()
	mustHold(t, h.AwaitReason(function, api.ReasonNodeLost).Message, worker.Name)
	awaitEvent(h, "function/a", "is lost")
	worker.Join()
	answer := h.Call(harness.Request{Path: h.Path("a")})
	if pods := served(t, answer); len(h.Instances("a")) != 1 || pods[only.Name] == 0 {
		t.Errorf("the call ran on %v, want %s", pods, only.Name)
	}
	h.AwaitReason(function, api.ReasonReady)
	expectNoBlameOnPolicies(t, h)
}

// keepsServing fails the test if, under load for that long, a call fails or one of the pods is deleted.
func keepsServing(t *testing.T, h *harness.Harness, load *harness.Load, d time.Duration, pods []*corev1.Pod) {
	t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		load.AwaitFlow("a")
	}
	load.Finish(nil)
	for _, pod := range pods {
		if err := h.Refresh(pod); err != nil || pod.DeletionTimestamp != nil {
			t.Errorf("%s on %s has been deleted: %v", pod.Name, pod.Spec.NodeName, err)
		}
	}
	if events := h.Kubectl("events", "--for", "function/a"); strings.Contains(events, "Retired") || strings.Contains(events, string(api.ReasonNodeLost)) {
		t.Errorf("the function's Events are:\n%s", events)
	}
}

func TestSoakTroubledNodeIsNotTakenForALostOne(t *testing.T) {
	s := newSpreadFunction(t, harness.Python)
	for _, trouble := range []struct {
		name  string
		lasts time.Duration
		begin func(*harness.Harness, *harness.ClusterNode)
	}{
		{"its kubelet is held up", pastTheVerdict, func(_ *harness.Harness, worker *harness.ClusterNode) { worker.PauseKubelet() }},
		{"poolctl cannot reach it", pastTheVerdict, func(h *harness.Harness, _ *harness.ClusterNode) {
			h.Cut(h.Leader(), slices.DeleteFunc(h.Pods(nil), func(pod *corev1.Pod) bool { return !s.isOnWorker(pod) })...)
		}},
		{"it is starved of CPU", 2 * pastTheVerdict, func(_ *harness.Harness, worker *harness.ClusterNode) { worker.Starve() }},
	} {
		t.Run(trouble.name, func(t *testing.T) {
			h := s.For(t)
			awaitPoolMetric(h, "simmer_pool_spare_pods", 4)
			pods, load := h.Pods(nil), h.StartLoad(s.ledger, h.Routers(), "a")
			trouble.begin(h, h.NodeOf(s.onWorker))
			keepsServing(t, h, load, trouble.lasts, pods)
		})
	}
}

func TestSoakRouterThatLosesItsWayRetiresNothing(t *testing.T) {
	h := harness.New(t)
	h.Pool("pool", harness.Python, 2)
	// The timeout passes before the router's kernel gives up.
	routed(h, "a", h.NewLedger().Code("a", "v1", ""), instances(1, 1), timeout(3*time.Second))
	instance, routers, call := h.AwaitInstances("a", 1)[0], h.Routers(), harness.Request{Path: h.Path("a")}
	served(t, h.Begin(routers[0], call)())

	heal := h.Cut(instance, h.Replicas(harness.Router)[0])
	refused(t, h.Begin(routers[0], call)(), http.StatusBadGateway, api.ReasonInstanceLost)
	waiting := h.Begin(routers[0], call)
	other := h.Begin(routers[1], call)()
	heal()
	if pods := served(t, other, waiting()); len(pods) != 1 || pods[instance.Name] == 0 {
		t.Errorf("the calls ran on %v, want only %s", pods, instance.Name)
	}
}

func TestSoakRouterWhoseRulesArriveLateRetiresNothing(t *testing.T) {
	const shutOutFor = 12 * time.Second
	h := harness.New(t)
	worker := h.Workers(1)[0]
	h.EnforcePolicies()
	h.OnlyOn(worker)
	// Simmer closes such a pool to all but the routers and poolctl.
	h.Pool("pool", harness.Fission, 3)
	routed(h, "a", text("ok"), concurrency(8), instances(1, 4))
	instance, before := h.AwaitInstances("a", 1)[0], h.Replicas(harness.Router)
	awaitPoolMetric(h, "simmer_pool_spare_pods", 3)
	h.OnlyOn(h.FirstNode())
	h.Eventually("the pool's policy is enforced", func() error {
		if _, err := harness.At(instance, 8888).Do(h.Context(), harness.Request{Path: "/"}); err == nil {
			return fmt.Errorf("another node can still reach %s", instance.Name)
		}
		return nil
	})

	resumeFirst, resumeWorker := h.FirstNode().PausePolicies(), worker.PausePolicies()
	h.Scale(harness.Router, int32(len(before)+1))
	routers := h.Replicas(harness.Router)
	at := slices.IndexFunc(routers, func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(before, func(old *corev1.Pod) bool { return old.UID == pod.UID })
	})
	endpoints := h.Routers()
	late, others := endpoints[at], slices.Delete(slices.Clone(endpoints), at, at+1)
	began := time.Now()
	waiting := h.Begin(late, harness.Request{Path: h.Path("a")})
	// After 5 s it gets one more instance to try. That is all.
	for time.Since(began) < shutOutFor {
		served(t, h.Burst(len(others), others, get(h.Path("a")+"?sleep=100ms"))...)
	}
	pods := h.Instances("a")
	if len(pods) > 2 || !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == instance.UID }) {
		t.Errorf("the function has %d instances, and must have kept %s", len(pods), instance.Name)
	}
	if events := h.Kubectl("events", "--for", "function/a"); strings.Contains(events, "Retired") {
		t.Errorf("the function's Events are:\n%s", events)
	}

	resumeFirst()
	resumeWorker()
	answer := waiting()
	served(t, answer)
	t.Logf("the new router's call waited %s", answer.Took.Round(100*time.Millisecond))
	if answer.Took < shutOutFor {
		t.Errorf("the router was not shut out")
	}
}
