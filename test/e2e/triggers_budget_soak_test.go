//go:build e2e && soak

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakFloodOfTriggersStopsNoOtherNamespace(t *testing.T) {
	greedy, h := harness.New(t), harness.New(t)
	h.Pool("python", harness.Python, 1)
	inbox := h.Inbox("inbox", "python")
	ticks := inbox.Trigger("ticks", api.ReasonReady, v1alpha1.TriggerSpec{Schedule: &v1alpha1.ScheduleTrigger{Cron: "@every 1s"}})
	leader := h.LeaderOf(harness.Triggers)

	// Each has the largest body and the fastest schedule: 25 MiB, and twenty times the ticks allowed.
	const count, allowed = 400, 20
	greedy.Pool("python", harness.Python, 1)
	greedy.Function("sink", "python", harness.Files{"main.py": `def main(): return "ok"`})
	var creating errgroup.Group
	creating.SetLimit(4)
	for i := range count {
		creating.Go(func() error {
			return greedy.Client.Create(h.Context(), newTrigger(greedy, fmt.Sprintf("t%03d", i), v1alpha1.TriggerSpec{
				Function: "sink", Schedule: &v1alpha1.ScheduleTrigger{Cron: "@every 1s", Body: strings.Repeat("x", 64<<10)},
			}))
		})
	}
	h.Must(creating.Wait())
	h.Within(2*harness.Patience, "every Trigger says whether it runs", func() error {
		var list v1alpha1.TriggerList
		if err := greedy.Client.List(h.Context(), &list, client.InNamespace(greedy.Namespace)); err != nil {
			return err
		}
		reasons := map[api.Reason]int{}
		for _, trigger := range list.Items {
			if ready := meta.FindStatusCondition(trigger.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
				reasons[api.Reason(ready.Reason)]++
			}
		}
		if reasons[api.ReasonReady] != allowed || reasons[api.ReasonOverBudget] != count-allowed {
			return fmt.Errorf("their reasons are %v", reasons)
		}
		return nil
	})

	inbox.Await(ticks, len(inbox.From(ticks))+3)
	inbox.Await(inbox.Trigger("later", api.ReasonReady, ticks.Spec), 1)
	after := h.LeaderOf(harness.Triggers)
	if after.UID != leader.UID || after.Status.ContainerStatuses[0].RestartCount != leader.Status.ContainerStatuses[0].RestartCount {
		t.Error("the leader of triggers has changed or restarted")
	}
	t.Logf("The leader takes %.0f MiB", h.Metric(after, "process_resident_memory_bytes")/(1<<20))
	h.Must(greedy.Client.DeleteAllOf(h.Context(), &v1alpha1.Trigger{}, client.InNamespace(greedy.Namespace)))
}
