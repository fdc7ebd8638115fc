package status

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/engine"
	"simmer.dev/simmer/poolctl/internal/revision"
)

func TestLastFailureIsReplacedWholeAndOutlastsItsLeader(t *testing.T) {
	f := newFunctionFixture(t)
	write := func(failure core.Postmortem) (version string) {
		must(t, f.cluster.Get(t.Context(), request.NamespacedName, f.function))
		must(t, f.write(t.Context(), f.function, core.Status{Generation: 2, Reason: api.ReasonReady, LastFailure: failure}))
		must(t, f.cluster.Get(t.Context(), request.NamespacedName, f.function))
		return f.function.ResourceVersion
	}
	second := core.Postmortem{Time: time.Now(), Pod: "second", Reason: api.ReasonRuntimeExited}
	write(core.Postmortem{Time: time.Now(), Pod: "first", Reason: api.ReasonLoadFailed, Message: "message", Output: "output"})
	if version := write(second); write(second) != version || write(core.Postmortem{}) != version {
		t.Error("status was written again with no news")
	}
	if got := f.function.Status.LastFailure; got == nil || got.Pod != "second" || got.Message != "" || got.Output != "" {
		t.Errorf("the last failure is %+v, want the second and nothing of the first", got)
	}
}

func TestLastColdStartRidesOnAnotherWriteAndOutlastsItsLeader(t *testing.T) {
	f, pool := newFunctionFixture(t), core.PoolKey{Namespace: "team", Environment: "python"}
	var claim *rpc.Claim
	f.Engine.Stop()
	f.Engine.Start(func(action core.Action) {
		if action, ok := action.(core.Claim); ok {
			claim = action.Claim
		}
	})
	f.Engine.Change(func(c *core.Core) {
		c.SetPool(pool, elasticPool(0))
		c.SetFunction(hello.UID, core.Function{Name: request.NamespacedName, Generation: 2, Latest: revision.Of(f.function), MinInstances: 1, MaxInstances: 1})
	})
	load := func(pod types.UID) {
		f.Engine.Change(func(c *core.Core) {
			c.SetPod(core.Pod{UID: pod, Name: string(pod), Pool: pool, Reachable: true, Ready: true})
			c.FetcherReported(pod, &rpc.FetcherStatus{State: rpc.FetcherStatus_SPARE})
		})
		f.Engine.Change(func(c *core.Core) {
			c.FetcherReported(pod, &rpc.FetcherStatus{State: rpc.FetcherStatus_SERVING, Claim: claim})
		})
	}
	expect := func(pod string) {
		t.Helper()
		_, err := f.Reconcile(t.Context(), request)
		must(t, err)
		must(t, f.cluster.Get(t.Context(), request.NamespacedName, f.function))
		if got := f.function.Status.LastColdStart; got == nil || got.Pod != pod || got.Revision != f.function.Status.LatestRevision {
			t.Fatalf("the last cold start is %+v, want that of %s", got, pod)
		}
	}
	load("first")
	expect("first")
	f.Engine.Change(func(c *core.Core) { c.RemovePod("first") })
	load("second")
	expect("first") // the rest of the status is as it was
	f.Engine.Change(func(c *core.Core) { c.RemovePod("second") })
	expect("second")

	f.Engine = engine.New()
	must(t, f.write(t.Context(), f.function, core.Status{Generation: 2, Reason: api.ReasonUpdating, Latest: revision.Of(f.function)}))
	expect("second")
}
