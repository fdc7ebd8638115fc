package core

import (
	"testing"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
)

func stored(size int64) func(*Function) {
	return func(f *Function) { f.Latest.Source = &v1alpha1.SourceStatus{Artifact: &v1alpha1.Blob{Size: size}} }
}

// startSlowLoad calls a new function with so much code, and returns the pod that is stuck loading it.
func (w *world) startSlowLoad(size int64) *simPod {
	for _, p := range w.pods {
		p.slow = true
	}
	f := w.addFunction(stored(size))
	w.call(f, w.routers[0])
	w.settle()
	return w.expectPods(f, 1)[0]
}

func (w *world) expectRelabelIn(p *simPod, d time.Duration) {
	w.t.Helper()
	w.run(d - time.Millisecond)
	if p.relabelled() {
		w.t.Fatalf("%s was relabelled in less than %s", p.Name, d)
	}
	w.run(time.Millisecond)
	if !p.relabelled() {
		w.t.Fatalf("%s was not relabelled in %s", p.Name, d)
	}
}

func TestRefillWaitsForABurstOnlyWhileThePoolHasSpares(t *testing.T) {
	for spares, waits := range map[int]bool{1: false, 2: true} {
		w := newWorld(t, spares, 1, true)
		calls := w.burst(w.addFunction(concurrency(200)), 200)
		w.settle()
		w.run(relabelAfterBurst - time.Millisecond)
		if calls[0].pod.relabelled() == waits {
			t.Errorf("with %d spares, Relabelled = %t during the burst", spares, waits)
		}
		w.run(time.Millisecond)
		if !calls[0].pod.relabelled() {
			t.Errorf("with %d spares, the relabel did not follow", spares)
		}
	}
}

func TestRefillWaitsForLargeCodeOnlyWhileThePoolHasSpares(t *testing.T) {
	for name, test := range map[string]struct {
		spares int
		size   int64
		wait   time.Duration
	}{
		"large":          {2, largeCodeBytes, relabelAfterLargeCode},
		"small":          {2, largeCodeBytes - 1, relabelAfterClaim},
		"the last spare": {1, largeCodeBytes, relabelAfterClaim},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.spares, 1, true)
			w.expectRelabelIn(w.startSlowLoad(test.size), test.wait)
		})
	}
}

func TestRefillFollowsTheLoadOfLargeCode(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	p := w.startSlowLoad(largeCodeBytes)
	w.run(time.Second)
	p.slow = false
	w.expectRelabelIn(p, relabelAfterLoad)
}

func TestRefillStopsWaitingWhenAnotherFunctionTakesTheLastSpare(t *testing.T) {
	w := newWorld(t, 2, 1, true)
	p := w.startSlowLoad(largeCodeBytes)
	w.run(time.Second)
	if p.relabelled() {
		t.Fatal("the relabel did not wait")
	}
	w.startSlowLoad(1)
	if !p.relabelled() {
		t.Error("the relabel still waits, and the pool has no spare")
	}
}
