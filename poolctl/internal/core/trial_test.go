package core

import (
	"slices"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

func (w *world) spares() []*simPod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *simPod) bool { return p.claim != nil || p.Terminating })
}

func TestEveryRevisionLoadsBeforeItIsReady(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	p := w.pods[0]
	p.slow = true
	f := w.addFunction(eager, failing(api.ReasonSyntaxError))
	w.run(time.Second)
	w.expectReason(f, api.ReasonLoading)
	p.slow = false
	w.run(time.Second)
	w.expectReason(f, api.ReasonSyntaxError)

	w.update(f, failing(api.ReasonModuleNotFound))
	w.run(time.Second)
	w.expectReason(f, api.ReasonModuleNotFound)

	w.update(f, failing(""))
	w.run(time.Second)
	w.expectReason(f, api.ReasonReady)
	w.run(trialKeep)
	w.expectPods(f, 0)

	w.replaceLeader()
	w.run(time.Second)
	w.expectReason(f, api.ReasonReady)
	w.expectPods(f, 0)
}

func TestCallsUseATrialsInstanceAndNeverWaitForIt(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	w.frozen = true
	tried := w.addFunction(eager)
	w.run(time.Second)
	if instance := w.expectPods(tried, 1)[0]; w.warm(tried) != instance {
		t.Error("the first call did not find the trial's instance")
	}

	queued := w.addFunction(eager)
	w.run(time.Second)
	w.expectPods(queued, 0)
	w.expectReason(queued, api.ReasonLoading)
	c := w.call(queued, w.routers[0])
	w.settle()
	w.expectRunning([]*simCall{c}, 1)
	w.expectReason(queued, api.ReasonReady)

	w.run(trialKeep)
	w.expectPods(tried, 1)
}

func TestLazyFunctionLoadsANewRevisionOnItsNextCall(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	f := w.addFunction(idleFor(2 * time.Second))
	w.warm(f)
	w.run(5 * time.Second)
	w.update(f)
	w.run(time.Second)
	w.expectPods(f, 0)
	w.expectReason(f, api.ReasonReady)
	good := f.Latest.Name
	if got := w.warm(f).claim.GetRevision(); got != good {
		t.Fatalf("the call ran %s, want %s", got, good)
	}

	w.run(5 * time.Second)
	w.update(f, failing(api.ReasonSyntaxError))
	w.settle()
	if got := w.warm(f).claim.GetRevision(); got != good {
		t.Errorf("after a broken update the call ran %s, want %s", got, good)
	}
	w.expectReason(f, api.ReasonSyntaxError)
}

func TestFailedLoadThatWaitsToBeTriedAgainIsNotReady(t *testing.T) {
	for failure, want := range map[api.Reason]api.Reason{
		api.ReasonLoadTimeout: api.ReasonLoadTimeout, api.ReasonLoadFailed: api.ReasonLoading, api.ReasonRuntimeExited: api.ReasonLoading,
	} {
		w := newWorld(t, 1, 1, true)
		w.frozen = true
		w.pods[0].failure = &rpc.Failure{Reason: string(failure), Summary: "the cause"}
		f := w.addFunction()
		c := w.call(f, w.routers[0])
		w.run(time.Second)
		w.expectMessage(f, want, "the cause")

		w.end(c)
		w.frozen = false
		w.run(time.Second)
		w.expectReason(f, api.ReasonReady)
	}
}

// The pool starts one pod a second. A call comes every other second, to a function with no instance.
func TestFiveHundredFunctionsAtOnceStarveNobody(t *testing.T) {
	for name, test := range map[string]struct {
		replicas int
		change   func(*Function)
		// wait is the longest that a call may, in pod start-ups, and pods the most that may be claimed.
		wait, pods int
	}{
		"with a reserve":    {4, eager, 0, 4},
		"in a pool of one":  {1, eager, 2, 4},
		"with minInstances": {4, instances(1, 1), 2, 504},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.replicas, 1, true)
			w.frozen, w.unchecked = true, true
			neighbour := w.addFunction(singleUse)
			applied := make([]*simFunction, 500)
			for i := range applied {
				applied[i] = w.addFunction(test.change)
			}
			w.settle()
			second := func() {
				if len(w.spares()) < test.replicas {
					w.addPod()
				}
				w.settle()
				w.tick(time.Second)
				w.settle()
				if claimed := len(w.pods) - len(w.spares()); claimed > test.pods {
					t.Fatalf("%d pods are claimed, want at most %d", claimed, test.pods)
				}
			}
			unready := func(f *simFunction) bool { return f.status.Reason != api.ReasonReady }
			for calls := 0; slices.ContainsFunc(applied, unready); calls++ {
				if calls > len(applied) {
					t.Fatal("the functions do not all become Ready")
				}
				w.calls = nil
				c := w.call(neighbour, w.routers[0])
				w.settle()
				for waited := 0; !c.running(); waited++ {
					if waited == test.wait {
						t.Fatalf("call %d has waited for %d pods to start", calls, waited)
					}
					second()
				}
				w.end(c)
				second()
				second()
			}
		})
	}
}

func TestTrialGetsAPodFromAPoolThatCallsKeepEmpty(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	hot := w.addFunction(singleUse)
	w.burst(hot, 500)
	w.frozen = true
	w.run(time.Second)
	f := w.addFunction(eager)
	for seconds := range int((trialPenalty + reserveLimit).Seconds()) {
		if seconds == int((trialPenalty - growthPenalty).Seconds()) {
			w.expectReason(f, api.ReasonLoading)
		}
		w.addPod()
		w.run(time.Second)
		w.endRunning()
	}
	w.expectReason(f, api.ReasonReady)
}

func TestTrialsLeaveTheSparesOfAPoolThatCannotRefill(t *testing.T) {
	for reason, want := range map[api.Reason]api.Reason{
		api.ReasonPodCreationFailed: api.ReasonPodCreationFailed,
		api.ReasonQuotaExceeded:     api.ReasonReady,
	} {
		w := newWorld(t, 4, 1, true)
		w.frozen = true
		w.removePod(w.pods[0])
		w.removePod(w.pods[0])
		w.changePool(func(pool *Pool) { pool.Problem = &Problem{Reason: reason} })
		f := w.addFunction(eager)
		w.run(2 * reserveLimit)
		w.expectReason(f, want)
		w.expectPods(f, 0)
	}
}

func TestSlowTrialMakesRoomForACall(t *testing.T) {
	w := newWorld(t, 1, 1, true)
	w.frozen, w.pods[0].slow = true, true
	slow := w.addFunction(eager)
	w.changePool(func(pool *Pool) { pool.Problem = &Problem{Reason: api.ReasonQuotaExceeded} })
	w.run(time.Second)
	w.expectPods(slow, 1)

	c := w.call(w.addFunction(), w.routers[0])
	w.settle()
	w.expectPods(slow, 0)
	w.addPod()
	w.settle()
	w.expectRunning([]*simCall{c}, 1)
}
