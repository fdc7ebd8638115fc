package core

import (
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// crash makes a call that ends the function's process, if it gets to run.
func (w *world) crash(f *simFunction) *simCall {
	c := w.call(f, w.routers[0])
	w.run(500 * time.Millisecond)
	if c.running() {
		c.pod.disturbed = true
		w.killRuntime(c.pod)
	}
	w.run(500 * time.Millisecond)
	return c
}

func crashLoopingWorld(t *testing.T) (*world, *simFunction) {
	w := newWorld(t, 2, 1, true)
	w.rotate("first")
	f := w.addFunction(eager, withPassword)
	for range crashLoopAfter {
		w.crash(f)
	}
	w.expectReason(f, api.ReasonCrashLoop)
	return w, f
}

func TestFunctionThatExitsOnEveryCallUsesFewPods(t *testing.T) {
	for name, change := range map[string]func(*Function){"plain": eager, "kept loaded": instances(1, 1), "single-use": singleUse} {
		w := newWorld(t, 2, 1, true)
		f := w.addFunction(change)
		ran := 0
		for range 60 {
			if c := w.crash(f); c.pod != nil {
				ran++
			} else if c.refused != api.ReasonCrashLoop {
				t.Fatalf("%s: a call is refused with %q, want CrashLoop at once", name, c.refused)
			}
		}
		if ran != 6 {
			t.Errorf("%s: a minute of calls used %d pods, want 6", name, ran)
		}
		w.expectReason(f, api.ReasonCrashLoop)
		w.replaceLeader()
		w.run(time.Second)
		w.expectReason(f, api.ReasonCrashLoop)
	}
}

func TestCrashesThatARouterSeesFirstAreCounted(t *testing.T) {
	for loader, lag := range map[bool]time.Duration{true: 100 * time.Millisecond, false: 600 * time.Millisecond} {
		w := newWorld(t, 2, 1, loader)
		f := w.addFunction()
		for range crashLoopAfter {
			p := w.warm(f)
			w.routers[0].table.Drop(string(p.UID), rpc.Fault_FAULT_GONE)
			w.run(lag)
			w.killRuntime(p)
			w.settle()
		}
		w.expectReason(f, api.ReasonCrashLoop)
	}
}

func TestCrashLoopEnds(t *testing.T) {
	for name, end := range map[string]func(*world, *simFunction){
		"with a new revision":   func(w *world, f *simFunction) { w.update(f) },
		"with new values":       func(w *world, _ *simFunction) { w.rotate("second") },
		"with a new template":   func(w *world, _ *simFunction) { w.rollOut() },
		"when it is left alone": func(w *world, _ *simFunction) { w.run(crashResetAfter) },
		"when a call succeeds": func(w *world, f *simFunction) {
			w.run(firstBackoff)
			w.warm(f)
			w.expectReason(f, api.ReasonCrashLoop)
			w.run(provenAfter)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, f := crashLoopingWorld(t)
			end(w, f)
			w.run(time.Second)
			w.expectReason(f, api.ReasonReady)
			w.warm(f)
		})
	}
}

func TestBurstGetsOnePodDuringACrashLoop(t *testing.T) {
	w, f := crashLoopingWorld(t)
	w.run(firstBackoff)
	w.burst(f, 100)
	w.run(time.Second)
	w.expectPods(f, 1)
}

func TestCrashesAmongGoodCallsRefuseNone(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction()
	for range 20 {
		calls := w.burst(f, provenCalls)
		w.run(time.Second)
		w.expectRunning(calls, provenCalls)
		w.end(calls...)
		w.crash(f)
		w.expectReason(f, api.ReasonReady)
	}
}
