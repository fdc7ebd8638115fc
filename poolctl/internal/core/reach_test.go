package core

import (
	"slices"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

func TestOneRoutersTroubleRetiresNothing(t *testing.T) {
	for _, loader := range []bool{true, false} {
		w := newCluster(t, 3, 3, 2, loader)
		f := w.addFunction(instances(1, 8), concurrency(2))
		instance := w.warm(f)
		late, other := w.routers[0], w.routers[1]
		late.denied = anyPod
		waits := w.call(f, late)
		w.runFor(unreachableLimit - time.Second)
		w.expectPods(f, 1)

		// It tries one more pod, in case the trouble is with the first one's node.
		w.runFor(30*time.Second, func() {
			c := w.call(f, other)
			w.expectRunning([]*simCall{c}, 1)
			w.end(c)
			w.expectKept(instance)
		})
		w.expectPods(f, 2)
		w.expectReason(f, api.ReasonReady)
		if err := waits.refusal(); err == nil || err.Error() != instanceUnreachable.Summary {
			t.Errorf("its call would time out with %v", err)
		}

		late.denied = nil
		w.runFor(maxProbePeriod)
		w.expectRunning([]*simCall{waits}, 1)
	}
}

func TestRouterGetsTheSlotsOfTheInstanceThatItCanReach(t *testing.T) {
	for victim := range 2 {
		w := newCluster(t, 3, 3, 2, true)
		f := w.addFunction(instances(2, 2), concurrency(4))
		w.runFor(time.Second)
		w.routers[0].denied = w.nodeOf(w.claimed(f)[victim]).has
		var calls []*simCall
		for range 4 {
			calls = append(calls, w.call(f, w.routers[0]))
		}
		w.runFor(time.Second)
		w.expectRunning(calls, 4)
	}
}

func TestInstanceThatNoRouterCanReachIsReplaced(t *testing.T) {
	w := newWorld(t, 2, 2, true)
	f := w.addFunction(instances(1, 1))
	wedged := w.warm(f)
	for _, r := range w.routers {
		r.denied = func(p *simPod) bool { return p == wedged }
	}
	c := w.call(f, w.routers[0])
	w.runFor(unreachableLimit + time.Second)
	w.expectRunning([]*simCall{c}, 1)
	w.expectKept(wedged)
	w.end(c)
	w.runFor(time.Second)
	if w.expectPods(f, 1)[0] == wedged {
		t.Error("the pod is kept, although its replacement has answered")
	}
	w.expectReason(f, api.ReasonReady)
}

func TestPolicyThatShutsOutAllRoutersCostsOnePod(t *testing.T) {
	w := newWorld(t, 4, 2, true)
	f := w.addFunction(instances(1, 8))
	first := w.warm(f)
	for _, r := range w.routers {
		r.denied = anyPod
	}
	calls := w.burst(f, 4)
	w.runFor(2*time.Minute, func() { w.expectKept(first) })
	w.expectMessage(f, api.ReasonInstanceUnreachable, "NetworkPolicies")
	if used := len(slices.DeleteFunc(slices.Clone(w.pods), func(p *simPod) bool { return p.claim == nil })); used != 2 || w.nodes[0].scheduled != 6 {
		t.Errorf("%d pods are claimed and %d were made, want 2 and 6", used, w.nodes[0].scheduled)
	}

	for _, r := range w.routers {
		r.denied = nil
	}
	w.runFor(maxProbePeriod)
	w.expectRunning(calls, 4)
	w.expectReason(f, api.ReasonReady)
}
