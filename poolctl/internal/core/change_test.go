package core

import (
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

func TestUpdateLoadsBeforeItTakesOver(t *testing.T) {
	w := newWorld(t, 1, 2, true)
	f := w.addFunction(instances(0, 1))
	old := w.call(f, w.routers[0])
	w.run(time.Second)
	w.pods[len(w.pods)-1].slow = true
	w.update(f)
	w.run(time.Second)
	w.expectReason(f, api.ReasonUpdating)
	if during := w.call(f, w.routers[1]); during.pod != old.pod {
		t.Fatal("a call during the load did not go to the old revision")
	}

	w.expectPods(f, 2)[1].slow = false
	w.run(time.Second)
	w.expectReason(f, api.ReasonReady)
	if after := w.call(f, w.routers[0]); !old.running() || after.pod == old.pod {
		t.Fatal("want the old call to go on, and a new one to go elsewhere")
	}
	w.endRunning()
	w.settle()
	w.expectPods(f, 1)
}

func TestBrokenUpdateLeavesTheOldRevisionServing(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction(idleFor(time.Second))
	good := w.warm(f).claim.GetRevision()
	w.update(f, failing(api.ReasonSyntaxError))
	w.run(10 * time.Second)
	w.expectPods(f, 0)
	w.replaceLeader()

	if got := w.warm(f).claim.GetRevision(); got != good {
		t.Errorf("a cold start loads %s, want %s", got, good)
	}
	w.expectReason(f, api.ReasonSyntaxError)
	if f.status.Serving != good || !strings.Contains(f.status.Message, good+" keeps serving") {
		t.Errorf("status = %+v, want it to say that %s serves", f.status, good)
	}
}

func TestBrokenFunctionUsesFewPodsAndAFixAppliesAtOnce(t *testing.T) {
	for reason, most := range map[api.Reason]int{api.ReasonSyntaxError: 1, api.ReasonLoadFailed: 5} {
		w := newWorld(t, 3, 3, true)
		f := w.addFunction(failing(reason))
		before := w.serials
		for range 50 {
			calls := w.burst(f, 20)
			w.run(time.Second)
			if refused := count(calls, func(c *simCall) bool { return c.refused == reason }); refused != 20 {
				t.Fatalf("%d of 20 calls were refused with %s", refused, reason)
			}
			w.calls = nil
		}
		// Each claim takes one serial number for its token, and one for the replacement pod.
		if used := (w.serials - before) / 2; used != most {
			t.Errorf("1,000 calls that fail with %s used %d pods, want %d", reason, used, most)
		}
		w.update(f, failing(""))
		w.settle()
		w.warm(f)
		w.expectReason(f, api.ReasonReady)
	}
}

func TestNewImageIsTriedAtOnceOnAFunctionThatFailed(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	f := w.addFunction(failing(api.ReasonModuleNotFound))
	w.call(f, w.routers[0])
	w.run(time.Second)
	w.expectReason(f, api.ReasonModuleNotFound)

	f.Latest.Spec.Handler = "" // the same revision now loads
	w.rollOut()
	w.settle()
	w.warm(f)
	w.expectReason(f, api.ReasonReady)
}

func TestRolloutReplacesInstancesAndBoundsEndlessStreams(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction(concurrency(1), instances(3, 3))
	w.run(time.Second)
	stream := w.call(f, w.routers[0])
	w.rollOut()
	w.run(5 * time.Second)
	for _, p := range w.expectPods(f, 4) {
		if (p.Template != w.pool.Templates[0]) != (p == stream.pod) {
			t.Errorf("%s has the template %s", p.Name, p.Template)
		}
	}
	w.run(f.Latest.Spec.Timeout.Duration)
	w.expectPods(f, 3)
}

func TestInstancesOutliveTheirPool(t *testing.T) {
	for reason, change := range map[api.Reason]func(*Pool){
		api.ReasonPoolEmpty:           func(pool *Pool) { pool.Replicas = 0 },
		api.ReasonEnvironmentNotFound: func(pool *Pool) { *pool = Pool{Loader: true} },
	} {
		w := newWorld(t, 1, 1, true)
		f := w.addFunction()
		instance := w.warm(f)
		w.changePool(change)
		w.deletePod(w.pods[1].UID)
		w.run(time.Second)
		w.expectReason(f, reason)
		if w.warm(f) != instance {
			t.Error("the instance did not go on serving")
		}
		w.run(2 * time.Minute)
		cold := w.call(f, w.routers[0])
		w.settle()
		if cold.refused != reason {
			t.Errorf("a cold start is refused with %q, want %s at once", cold.refused, reason)
		}
	}
}

func TestCorrectedTemplateIsNotBlamedForTheOldOnesPods(t *testing.T) {
	w := newWorld(t, 0, 1, true)
	w.frozen = true
	w.changePool(func(pool *Pool) { pool.Replicas = 1 })
	w.addPod(func(p *Pod) { p.Ready, p.Problem = false, &Problem{Reason: api.ReasonProtocolMismatch} })
	f := w.addFunction()
	w.settle()
	w.expectReason(f, api.ReasonProtocolMismatch)

	w.changePool(func(pool *Pool) { pool.Templates = []string{"python/annotated"} })
	w.settle()
	w.expectReason(f, api.ReasonPoolNotReady)
}

// startUpdate has a second revision replace the first of three instances, and no more.
func startUpdate(w *world, f *simFunction) {
	w.run(time.Second)
	w.frozen = true
	w.update(f)
	w.settle()
}

func (w *world) expectRevision(f *simFunction, pods int, want string) {
	w.t.Helper()
	for _, p := range w.expectPods(f, pods) {
		if p.claim.GetRevision() != want {
			w.t.Fatalf("%s runs %s, want %s", p.Name, p.claim.GetRevision(), want)
		}
	}
}

func TestLeaderChangeNeverRollsAFunctionBack(t *testing.T) {
	for _, recorded := range []bool{true, false} {
		w := newWorld(t, 1, 1, true)
		f := w.addFunction(instances(3, 3))
		w.run(time.Second)
		first := f.status.Good
		startUpdate(w, f)
		second := f.Latest.Name
		if f.status.Serving != first.Name || f.status.Good.Name != second {
			t.Fatalf("status is %+v, want %s in the midst of replacing %s", f.status, second, first.Name)
		}
		w.update(f, failing(api.ReasonSyntaxError))
		if recorded {
			w.settle()
		} else {
			f.status.Good = first
		}

		w.replaceLeader()
		w.run(time.Second)
		w.expectPods(f, 3)
		w.frozen = false
		w.run(5 * time.Second)
		w.expectRevision(f, 3, second)
		w.expectMessage(f, api.ReasonSyntaxError, second+" keeps serving")
	}
}
