package core

import (
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// The leader dies after each possible number of messages of a cold start.
func TestLeaderMayDieAtAnyPointOfAColdStart(t *testing.T) {
	for _, relabelFirst := range []bool{false, true} {
		for delivered := range 16 {
			w := newWorld(t, 2, 1, true)
			for _, p := range w.pods {
				p.RelabelFirst = relabelFirst
				w.publish(p)
			}
			f := w.addFunction(instances(0, 1))
			w.settle()
			c := w.call(f, w.routers[0])
			for range delivered {
				if steps := w.pending(); len(steps) > 0 {
					steps[0]()
				} else {
					w.tick(relabelAfterClaim)
				}
			}
			w.replaceLeader()
			w.run(time.Second)
			w.expectRunning([]*simCall{c}, 1)
			w.expectPods(f, 1)
			for _, p := range w.pods {
				if p.relabelled() != (p == c.pod) {
					t.Errorf("after %d messages: %s is left with Relabelled = %t", delivered, p.Name, p.relabelled())
				}
			}
		}
	}
}

// Three leaders that each believe their own stale cache all pick the same pod.
func TestRivalClaimsNeverShareAPod(t *testing.T) {
	w := newWorld(t, 3, 1, true)
	var rivals []func()
	var functions []*simFunction
	for range 3 {
		f := w.addFunction(instances(1, 1))
		for len(w.actions) == 0 || len(w.watch) > 0 {
			w.watch.deliver()
		}
		rivals, functions = append(rivals, w.actions...), append(functions, f)
		w.functions = nil
		w.replaceLeader()
		w.settle()
	}
	w.functions = functions
	w.replaceLeader()
	w.actions = append(w.actions, rivals...)
	w.run(time.Second)
	for _, f := range functions {
		w.expectPods(f, 1)
	}
}

func TestOneFailedLoadFailsNoCaller(t *testing.T) {
	w := newWorld(t, 2, 2, true)
	w.pods[0].failure = &rpc.Failure{Reason: string(api.ReasonLoadFailed)}
	f := w.addFunction()
	calls := w.burst(f, 10)
	w.run(time.Second)
	w.expectRunning(calls, 10)
	w.expectReason(f, api.ReasonReady)
}

func TestCutOffRouterKeepsServingItsSlots(t *testing.T) {
	for _, loader := range []bool{true, false} {
		w := newWorld(t, 2, 2, loader)
		f := w.addFunction(concurrency(4), idleFor(3*time.Second))
		instance := w.warm(f)
		r := w.routers[1]
		r.cut = true
		w.breakStream(r)
		for i := range 30 {
			if i == 10 {
				w.replaceLeader()
			}
			c := w.call(f, r)
			if c.pod != instance {
				t.Fatalf("loader %t: call %d did not run at once on the instance", loader, i)
			}
			w.end(c)
			w.run(time.Second)
		}
		r.cut = false
		w.run(10 * time.Second)
		w.expectPods(f, 0)
	}
}

func TestCutOffRouterDoesNotKeepALoadersOnlySlotFromOthers(t *testing.T) {
	w := newWorld(t, 1, 2, true)
	f := w.addFunction(concurrency(1), instances(0, 1))
	w.warm(f)
	w.routers[0].cut = true
	w.breakStream(w.routers[0])
	c := w.call(f, w.routers[1])
	w.run(absenceLimit + time.Second)
	w.expectRunning([]*simCall{c}, 1)
}

func TestDeniedRelabelIsReportedAndCostsNoCall(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	w.denyRelabel = true
	f := w.addFunction()
	first := w.warm(f)
	w.expectReason(f, api.ReasonRelabelFailed)
	w.run(unlabelledLimit)
	if w.pod(first.UID) != nil {
		t.Error("the pod that could not be relabelled was not deleted")
	}
	w.denyRelabel = false
	w.warm(f)
	w.expectReason(f, api.ReasonReady)
}

func TestDeniedRelabelBeforeLoadKeepsTheCodeOut(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	w.denyRelabel = true
	p := w.pods[0]
	p.RelabelFirst = true
	w.publish(p)
	c := w.call(w.addFunction(), w.routers[0])
	w.settle()
	if c.refused != api.ReasonRelabelFailed || p.claim != nil || w.pod(p.UID) != nil {
		t.Errorf("refused with %q, claim %v; want RelabelFailed, no claim, and the pod deleted", c.refused, p.claim)
	}
}

func TestFetcherCannotClaimToRunAnotherNamespacesFunction(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	f := w.addFunction()
	forged := w.addPod(func(p *Pod) { p.Pool.Namespace = "other" })
	forged.state = rpc.FetcherStatus_SERVING
	forged.claim = &rpc.Claim{Token: "x", FunctionUid: string(f.uid), Revision: f.Latest.Name, Concurrency: 16}
	w.settle()
	if w.warm(f) == forged || w.pod(forged.UID) != nil {
		t.Error("the forged instance was not deleted unused")
	}
}

func TestFunctionThatKeepsCrashingIsRestoredEverMoreSlowly(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	f := w.addFunction(instances(1, 1))
	crashes := 0
	for range 60 {
		w.run(time.Second)
		for _, p := range w.claimed(f) {
			w.killRuntime(p)
			crashes++
		}
	}
	if crashes != 6 {
		t.Errorf("%d pods were used in a minute, want 6", crashes)
	}
}
