package core

import (
	"slices"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// runFor is run in small steps, so that the monitor misses no round. It calls check after each.
func (w *world) runFor(d time.Duration, check ...func()) {
	w.t.Helper()
	for range d / time.Second {
		w.run(time.Second)
		for _, check := range check {
			check()
		}
	}
}

func nodesOf(pods []*simPod) (names []string) {
	for _, p := range pods {
		names = append(names, p.Node)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (w *world) expectKept(pods ...*simPod) {
	w.t.Helper()
	for _, p := range pods {
		if p.Terminating || w.core.pods[p.UID].state >= draining {
			w.t.Fatalf("%s on %s has been retired", p.Name, p.Node)
		}
	}
}

func (w *world) neverBlamesPolicies(f *simFunction) func() {
	return func() {
		w.t.Helper()
		if strings.Contains(f.status.Message, "NetworkPolicies") {
			w.t.Fatalf("the status says %q", f.status.Message)
		}
	}
}

// newPinnedCluster has three nodes, and the pool's first spares all on the first.
func newPinnedCluster(t *testing.T, replicas int) *world {
	w := newCluster(t, 3, 0, 2, true)
	for range replicas {
		w.addPod(func(p *Pod) { p.Node = w.nodes[0].name })
	}
	w.changePool(func(pool *Pool) { pool.Replicas = replicas })
	w.runFor(2 * time.Second)
	return w
}

func TestInstancesSpreadOverNodesThenZones(t *testing.T) {
	w := newCluster(t, 4, 0, 1, true)
	for i, zone := range []string{"a", "a", "a", "b"} {
		w.inform(func(c *Core) { c.SetNode(w.nodes[i].name, Node{Zone: zone}) })
		for range 4 {
			w.addPod(func(p *Pod) { p.Node = w.nodes[i].name })
		}
	}
	f := w.addFunction(instances(2, 4), idleFor(time.Second))
	w.run(time.Second)
	inTwoZones := []string{w.nodes[0].name, w.nodes[3].name}
	if got := nodesOf(w.expectPods(f, 2)); !slices.Equal(got, inTwoZones) {
		t.Fatalf("two instances are on %v, want %v", got, inTwoZones)
	}

	w.update(f)
	w.run(time.Second)
	if got := nodesOf(w.expectPods(f, 2)); !slices.Equal(got, inTwoZones) {
		t.Fatalf("after an update they are on %v, want %v", got, inTwoZones)
	}

	calls := w.burst(f, 4*loaderConcurrency)
	w.run(time.Second)
	if got := nodesOf(w.expectPods(f, 4)); len(got) != 4 {
		t.Fatalf("four instances are on %v", got)
	}
	w.end(calls...)
	w.run(5 * time.Second)
	if got := nodesOf(w.expectPods(f, 2)); !slices.Equal(got, inTwoZones) {
		t.Fatalf("after the burst they are on %v, want %v", got, inTwoZones)
	}
}

func TestShrinkingKeepsInstancesApart(t *testing.T) {
	w := newPinnedCluster(t, 2)
	f := w.addFunction(instances(3, 3), idleFor(time.Second))
	w.runFor(2 * time.Second)
	f.MinInstances = 2
	w.apply(f)
	w.runFor(3 * time.Second)
	if got := nodesOf(w.expectPods(f, 2)); len(got) != 2 {
		t.Errorf("both instances are on %v", got)
	}
}

// The loss comes at each second of the Lease's period.
func TestInstanceOnALostNodeIsReplaced(t *testing.T) {
	for offset := range 10 {
		w := newCluster(t, 3, 3, 2, offset%2 == 0)
		f := w.addFunction(instances(2, 2), concurrency(2))
		w.runFor(time.Duration(offset+1) * time.Second)
		calls, victim := w.burst(f, 4), w.claimed(f)[0]
		w.settle()
		w.loseNode(w.nodeOf(victim))

		w.runFor(8*time.Second, w.neverBlamesPolicies(f))
		for _, c := range calls {
			if lost := c.refused == api.ReasonInstanceLost; lost != (c.pod == victim) {
				t.Fatalf("a call on %s has been given up: %t", c.pod.Node, lost)
			}
		}
		w.endRunning()
		calls = w.burst(f, 4)
		w.runFor(time.Second)
		w.expectRunning(calls, 4)
		if slices.ContainsFunc(calls, func(c *simCall) bool { return c.pod == victim }) {
			t.Fatal("a call was sent to the lost node")
		}
		w.expectKept(victim)

		w.runFor(6*time.Second, w.neverBlamesPolicies(f))
		if got := nodesOf(w.expectPods(f, 2)); len(got) != 2 || slices.Contains(got, victim.Node) {
			t.Fatalf("the instances are on %v, and %s is lost", got, victim.Node)
		}
		w.expectReason(f, api.ReasonReady)
	}
}

func TestNewLeaderReplacesAnInstanceThatItNeverHeardFrom(t *testing.T) {
	w := newCluster(t, 3, 3, 2, true)
	f := w.addFunction(instances(1, 1))
	victim := w.warm(f)
	c := w.call(f, w.routers[0])
	w.loseNode(w.nodeOf(victim))
	w.replaceLeader()
	w.runFor(16*time.Second, w.neverBlamesPolicies(f))
	if c.refused != api.ReasonInstanceLost || w.expectPods(f, 1)[0] == victim {
		t.Errorf("the call ended with %q, and the instance is on %s", c.refused, w.claimed(f)[0].Node)
	}
}

func TestNewLeaderKnowsALostInstanceThatTheRoutersHaveGivenUp(t *testing.T) {
	for _, test := range []struct{ pods, minInstances int }{{1, 0}, {1, 1}, {3, 1}} {
		w := newCluster(t, 3, test.pods, 2, true)
		w.frozen = true
		f := w.addFunction(instances(test.minInstances, 1), idleFor(time.Hour))
		victim := w.warm(f)
		w.runFor(time.Second)
		n := w.nodeOf(victim)
		w.loseNode(n)
		for _, r := range w.routers {
			r.table.Drop(string(victim.UID), rpc.Fault_FAULT_UNREACHABLE)
			r.table.TakeReport()
		}
		w.runStandby(10 * time.Second)
		w.runFor(6*time.Second, w.neverBlamesPolicies(f))
		if test.pods > 1 {
			if !victim.Terminating || w.warm(f) == victim {
				t.Error("the instance has not been replaced and deleted")
			}
			continue
		}
		w.runFor(2*nodeGracePeriod, w.neverBlamesPolicies(f))
		w.expectKept(victim)
		w.expectMessage(f, api.ReasonNodeLost, n.name)
		w.restoreNode(n)
		w.runFor(3*time.Second, w.neverBlamesPolicies(f))
		if w.warm(f) != victim {
			t.Error("the last instance does not serve again")
		}
	}
}

func TestLastInstanceOutlastsTheLossOfItsNode(t *testing.T) {
	w := newCluster(t, 3, 1, 2, true)
	w.frozen = true
	f := w.addFunction(instances(1, 1))
	only := w.warm(f)
	n := w.nodeOf(only)
	w.loseNode(n)
	w.runFor(2*nodeGracePeriod, w.neverBlamesPolicies(f))
	w.restartLink(only)
	w.runFor(2 * unhealthyLimit)
	w.expectKept(only)
	w.expectMessage(f, api.ReasonNodeLost, n.name)

	w.restoreNode(n)
	w.runFor(3*time.Second, w.neverBlamesPolicies(f))
	if w.warm(f) != only {
		t.Error("the instance does not serve again")
	}
}

func TestInstanceThatReturnsEndsTheLoadOfItsReplacement(t *testing.T) {
	w := newCluster(t, 3, 3, 2, true)
	f := w.addFunction(instances(1, 1))
	first := w.warm(f)
	for _, p := range w.pods {
		p.slow = true
	}
	w.loseNode(w.nodeOf(first))
	w.runFor(9 * time.Second)
	w.expectPods(f, 2)
	w.restoreNode(w.nodeOf(first))
	w.runFor(3 * time.Second)
	w.expectKept(first)
	w.expectPods(f, 1)
}

func TestFailedReadOfALeaseDoesNotReviveAFrozenInstance(t *testing.T) {
	w := newCluster(t, 3, 3, 2, true)
	f := w.addFunction(instances(1, 1))
	frozen := w.warm(f)
	w.loseNode(w.nodeOf(frozen))
	w.runFor(9 * time.Second)
	replacement := w.warm(f)
	w.monitor.blind = true
	w.runFor(10*time.Second, func() { w.expectKept(replacement) })
}

func TestNewLeaderThatReachesNoFetcherKeepsWhatTheRoutersUse(t *testing.T) {
	w := newCluster(t, 3, 3, 2, true)
	f := w.addFunction(instances(1, 1))
	instance := w.warm(f)
	for _, n := range w.nodes {
		n.hidden = true
	}
	w.replaceLeader()
	w.runFor(3*silenceLimit, func() { w.expectKept(instance) })
	w.expectRunning([]*simCall{w.call(f, w.routers[0])}, 1)
}

func TestNewLeaderDoesNotReopenASilentInstanceThatAnUpdateHadRetired(t *testing.T) {
	w := newCluster(t, 3, 3, 1, true)
	f := w.addFunction(instances(1, 1))
	old := w.warm(f)
	w.call(f, w.routers[0])
	w.update(f)
	w.runFor(time.Second)
	w.nodeOf(old).hidden = true
	w.replaceLeader()
	w.runFor(time.Second)
	if f.status.Serving != f.Latest.Name || w.core.pods[old.UID].state != draining {
		t.Errorf("the status names %s, and the old pod is in state %d", f.status.Serving, w.core.pods[old.UID].state)
	}
}

func TestNodeThatShutsDownIsNotPutDownToPolicies(t *testing.T) {
	w := newPinnedCluster(t, 2)
	f := w.addFunction()
	w.loseNode(w.nodes[0])
	// Its connections close at once, and new ones are refused.
	refuse := func() {
		for _, p := range w.pods {
			if w.nodes[0].has(p) {
				w.inform(func(c *Core) { c.FetcherLost(p.UID) })
			}
		}
		w.settle()
	}
	refuse()
	w.runFor(10*time.Second, refuse, w.neverBlamesPolicies(f))
}

func TestSparesOnALostNodeAreReplaced(t *testing.T) {
	w := newPinnedCluster(t, 3)
	f, lost := w.addFunction(), w.nodes[0]
	w.loseNode(lost)
	c := w.call(f, w.routers[0])
	w.runFor(8*time.Second, w.neverBlamesPolicies(f))
	w.expectMessage(f, api.ReasonNodeLost, lost.name)
	w.runFor(7*time.Second, w.neverBlamesPolicies(f))
	w.expectRunning([]*simCall{c}, 1)
	w.expectReason(f, api.ReasonReady)
}

func TestReplacementsThatLandOnALostNodeAreReplacedEverMoreSlowly(t *testing.T) {
	w := newCluster(t, 1, 1, 1, true)
	f, lost := w.addFunction(), w.nodes[0]
	w.loseNode(lost)
	w.runFor(nodeGracePeriod, w.neverBlamesPolicies(f))
	if lost.scheduled > 7 {
		t.Errorf("%d pods were sent to the lost node", lost.scheduled)
	}
	c := w.call(f, w.routers[0])
	w.runFor(5 * time.Second)
	w.expectRunning([]*simCall{c}, 1)
}

func TestUnschedulableReplacementsStillNameTheLostNode(t *testing.T) {
	w := newPinnedCluster(t, 1)
	f := w.addFunction()
	w.frozen = true
	w.loseNode(w.nodes[0])
	w.runFor(15 * time.Second)
	w.addPod(func(p *Pod) {
		p.Node, p.Ready, p.Reachable, p.Problem = "", false, false, &Problem{Reason: api.ReasonUnschedulable}
	})
	w.settle()
	w.expectMessage(f, api.ReasonUnschedulable, w.nodes[0].name)
}

func TestNothingIsRemovedOnTheWordOfOneWitness(t *testing.T) {
	for name, trouble := range map[string]func(*world, *simNode){
		"poolctl cannot reach the node":        func(_ *world, n *simNode) { n.hidden = true },
		"the kubelet is held up":               func(w *world, n *simNode) { n.kubeletStopped = w.now },
		"the node and its kubelet are starved": func(w *world, n *simNode) { n.starved, n.kubeletStopped = true, w.now },
		"poolctl is cut off from all": func(w *world, _ *simNode) {
			w.monitor.blind = true
			for _, n := range w.nodes {
				n.hidden = true
			}
		},
		"the control plane is cut off from most nodes": func(w *world, _ *simNode) {
			for _, n := range w.nodes {
				n.hidden, n.kubeletStopped = true, w.now
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for offset := range 10 {
				w := newCluster(t, 3, 3, 2, true)
				f := w.addFunction(instances(2, 2))
				w.runFor(time.Duration(offset+1) * time.Second)
				calls, pods := w.burst(f, 4), slices.Clone(w.pods)
				trouble(w, w.nodeOf(w.claimed(f)[0]))
				w.runFor(nodeGracePeriod-time.Second, func() { w.expectKept(pods...) })
				w.expectPods(f, 2)
				w.expectRunning(append(calls, w.burst(f, 4)...), 8)
			}
		})
	}
}

func TestNodeWithoutAKubeletKeepsItsInstancesAndLosesItsSpares(t *testing.T) {
	w := newPinnedCluster(t, 3)
	f := w.addFunction(instances(1, 1))
	instance := w.warm(f)
	spare := w.pods[slices.IndexFunc(w.pods, func(p *simPod) bool { return p.claim == nil && p.Node == instance.Node })]
	w.nodes[0].kubeletStopped = w.now
	w.runFor(2 * nodeGracePeriod)
	if w.warm(f) != instance || !spare.Terminating {
		t.Errorf("the instance is on %s, and the spare that is not Ready is deleted: %t", w.claimed(f)[0].Node, spare.Terminating)
	}
}

func TestLostRouterGivesUpTheSlotsOfARuntimeWithNoLoader(t *testing.T) {
	w := newCluster(t, 3, 3, 2, false)
	f := w.addFunction(instances(1, 1))
	w.warm(f)
	r, n := w.routers[0], w.nodes[2]
	r.node = n.name
	w.inform(func(c *Core) { c.SetRouter(r.name, r.node, true) })
	w.runFor(time.Second)
	w.loseNode(n)
	r.cut = true
	w.breakStream(r)
	c := w.call(f, w.routers[1])
	w.runFor(10 * time.Second)
	w.expectRunning([]*simCall{c}, 0)
	w.runFor(5 * time.Second)
	w.expectRunning([]*simCall{c}, 1)
}
