//go:build e2e && soak

package e2e

import (
	"syscall"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakTriggersOutliveTheirLeader(t *testing.T) {
	h := harness.New(t)
	t.Cleanup(h.AwaitSystem)
	h.Pool("python", harness.Python, 1)
	inbox := h.Inbox("inbox", "python")
	server := h.NATS()
	js := server.JetStream()
	spec, results := orderStreams(h, js, brokerService(h, server.URL))
	orders := inbox.Trigger("orders", api.ReasonReady, spec)
	// With one attempt, any repeat is the schedule's own.
	ticks := inbox.Trigger("ticks", api.ReasonReady, v1alpha1.TriggerSpec{
		Schedule: &v1alpha1.ScheduleTrigger{Cron: "* * * * * *", Overlap: v1alpha1.OverlapAllow}, Retry: &v1alpha1.Retry{MaxAttempts: 1},
	})
	watchedConfigMap(h, "set", "earlier")
	watch := inbox.Trigger("watch", api.ReasonReady, watchingConfigMaps(h, "set"))
	object := watchedConfigMap(h, "set", "a")
	awaitChanges(h, inbox, watch, "ADDED ConfigMap a 0")
	inbox.Await(ticks, 2)

	// Frozen, the leader is sent messages that it never acknowledges.
	const count = 100
	leader := h.LeaderOf(harness.Triggers)
	// Unless the leader records this tick before it calls, the next will take it for a missed one.
	daily := inbox.Trigger("daily", api.ReasonReady, v1alpha1.TriggerSpec{
		Schedule: &v1alpha1.ScheduleTrigger{Cron: time.Now().UTC().Add(3 * time.Second).Format("5 4 15 * * *"), Missed: v1alpha1.MissedLatest},
	})
	publishOrders(h, js, 0, count/2)
	inbox.Await(daily, 1)
	h.Signal(leader, string(harness.Triggers), syscall.SIGSTOP)
	func() {
		defer h.Kill(leader, string(harness.Triggers))
		publishOrders(h, js, count/2, count)
		h.Delete(object)
	}()
	before := len(inbox.From(ticks))

	awaitChanges(h, inbox, watch, "ADDED ConfigMap a 0", "DELETED ConfigMap a 0")
	done, dead := awaitResults(h, results, count, 0)
	if missing := missingOrders(inbox.From(orders), count); len(missing) > 0 || done != count || dead > 0 {
		t.Errorf("the function lacks %v, with %d responses and %d dead letters", missing, done, dead)
	}
	fired := map[string]bool{}
	for _, call := range inbox.Await(ticks, before+4) {
		tick := call.Header["ce-time"]
		if fired[tick] {
			t.Errorf("the tick at %s fired twice", tick)
		}
		fired[tick] = true
	}
	if calls := inbox.From(daily); len(calls) != 1 {
		t.Errorf("the daily tick fired as %v, want once", calls)
	}
}
