//go:build e2e && soak

package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakNoMessageIsLostWhateverIsKilled(t *testing.T) {
	const count = 10_000
	h := harness.New(t)
	t.Cleanup(h.AwaitSystem)
	h.Pool("python", harness.Python, 2)
	inbox := h.Inbox("inbox", "python")
	server := h.NATS()
	js := server.JetStream()
	spec, results := orderStreams(h, js, brokerService(h, server.URL))
	publishOrders(h, js, 0, count)

	kill := func(container string, pods ...*corev1.Pod) {
		if len(pods) == 0 {
			t.Fatalf("there is no %s to kill", container)
		}
		for _, pod := range pods {
			h.Kill(pod, container)
		}
	}
	all := func(c harness.Component) func() { return func() { kill(string(c), h.Replicas(c)...) } }
	leader := func(c harness.Component) func() { return func() { kill(string(c), h.LeaderOf(c)) } }
	faults := []struct {
		victim string
		kill   func()
	}{
		{"the leader of triggers", leader(harness.Triggers)},
		{"every router", all(harness.Router)},
		{"the leader of poolctl", leader(harness.Poolctl)},
		{"the function's runtime", func() { kill("runtime", h.Instances("inbox")...) }},
		{"the broker", server.Restart},
		{"the function's fetcher", func() { kill(api.FetcherName, h.Instances("inbox")...) }},
		{"every webhook", all(harness.Webhook)},
		{"the store", all(harness.Store)},
		{"the builder", all(harness.Builder)},
	}

	began := time.Now()
	trigger := inbox.Trigger("orders", api.ReasonReady, spec)
	var progress int
	for _, fault := range faults {
		progress = len(inbox.Await(trigger, progress+count/(2*len(faults))))
		t.Logf("After %.0f s and %d calls, killing %s", time.Since(began).Seconds(), progress, fault.victim)
		fault.kill()
	}
	for ; progress < count; progress += count / 10 {
		inbox.Await(trigger, progress)
	}
	done, dead := awaitResults(h, results, count, 0)
	calls := inbox.From(trigger)
	missing := missingOrders(calls, count)
	t.Logf("%d messages in %.0f s: %d lost, %d calls, %d responses, %d dead letters", count, time.Since(began).Seconds(), len(missing), len(calls), done, dead)
	if len(missing) > 0 || dead > 0 {
		t.Errorf("the function lacks %v, and there are %d dead letters", missing, dead)
	}
}
