//go:build e2e && soak

package e2e

import (
	"fmt"
	"testing"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakSlowTickOutlastsItsLeader(t *testing.T) {
	h := harness.New(t)
	t.Cleanup(h.AwaitSystem)
	h.Pool("python", harness.Python, 1)
	calls, release := heldFunction(t, h, "slow", `"tick"`)
	h.LeaderOf(harness.Triggers)
	// A router reports no calls until it has had one.
	h.Burst(len(h.Routers()), h.Routers(), get(publish(h, "other", "python", "", answersOK)))
	h.Create(newTrigger(h, "daily", v1alpha1.TriggerSpec{
		Function: "slow", Schedule: &v1alpha1.ScheduleTrigger{Cron: time.Now().UTC().Add(5 * time.Second).Format("5 4 15 * * *")},
	}))
	calls.await(h, "tick")

	// The leader gives up its lease only once it has cut all other calls.
	h.StopLeader(harness.Triggers)
	release()
	h.Eventually("the call has ended well", func() error {
		answered := routerTotal(h, "simmer_function_calls_total", "namespace="+h.Namespace, "function=slow", "code=2xx", "reason=")
		if answered != 1 {
			return fmt.Errorf("routers have passed on %v answers", answered)
		}
		return nil
	})
	if got := calls.with("tick"); len(got) != 1 {
		t.Errorf("the tick fired %d times", len(got))
	}
}
