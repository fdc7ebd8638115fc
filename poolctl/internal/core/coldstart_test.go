package core

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
)

// claimSlowly has a call wait two seconds for a pod, which is then left loading for one.
func claimSlowly(t *testing.T, callers ...slots.Caller) (*world, *simFunction, *simPod) {
	w := newWorld(t, 0, len(callers), true)
	w.frozen = true
	w.changePool(func(pool *Pool) { pool.Replicas = 1 })
	f := w.addFunction()
	w.settle()
	for i, caller := range callers {
		r := w.routers[i]
		w.calls = append(w.calls, &simCall{function: f, router: r, slot: r.table.RequestFor(caller, string(f.uid), false)})
	}
	w.run(2 * time.Second)
	p := w.addPod()
	p.slow = true
	w.run(time.Second)
	return w, f, p
}

// load has p's fetcher report its times, and returns the cold starts that this ends.
func (w *world) load(p *simPod, fetch, load time.Duration) (starts []ColdStart) {
	w.core.FetcherReported(p.UID, &rpc.FetcherStatus{
		State: rpc.FetcherStatus_SERVING, Claim: p.claim, FetchTime: durationpb.New(fetch), LoadTime: durationpb.New(load),
	})
	actions, _ := w.core.Plan()
	for _, action := range actions {
		if start, ok := action.(ColdStart); ok {
			starts = append(starts, start)
		}
	}
	return starts
}

func TestColdStartIsSplitIntoPhasesThatAddUp(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		fetch, load time.Duration
		want        [phases]time.Duration
	}{
		"honest":   {200 * ms, 700 * ms, [phases]time.Duration{2000 * ms, 100 * ms, 200 * ms, 700 * ms}},
		"too long": {200 * ms, time.Hour, [phases]time.Duration{2000 * ms, 0, 200 * ms, 800 * ms}},
		"negative": {-time.Hour, 700 * ms, [phases]time.Duration{2000 * ms, 300 * ms, 0, 700 * ms}},
	} {
		t.Run(name, func(t *testing.T) {
			w, f, p := claimSlowly(t, slots.Caller{RequestID: "a"}, slots.Caller{RequestID: "b", TraceParent: "sampled"}, slots.Caller{RequestID: "c"})
			starts := slices.Concat(w.load(p, test.fetch, test.load), w.load(p, test.fetch, test.load))
			if len(starts) != 1 {
				t.Fatalf("got %d cold starts, want 1", len(starts))
			}
			if got := starts[0]; got.Phases != test.want || got.Ended.Sub(got.Began) != 3*time.Second || got.Caller.GetRequestId() != "b" {
				t.Errorf("got %+v, want the phases %v, and the sampled caller", got, test.want)
			}
			for phase, got := range w.core.FunctionUsage()[f.Name].ColdStarts.Phases {
				if got.Count != 1 || got.Sum != test.want[phase] {
					t.Errorf("the function's tally for %s is %+v, want one of %s", Phase(phase), got, test.want[phase])
				}
			}
			if got := w.core.PoolUsage()[testPool].ColdStarts; got.Count != 1 || got.Sum != 3*time.Second {
				t.Errorf("the pool's tally is %+v, want one of 3s", got)
			}
		})
	}
}

func TestLoadThatAnEarlierLeaderBeganIsNotTimed(t *testing.T) {
	w, _, p := claimSlowly(t, slots.Caller{})
	w.replaceLeader()
	w.settle()
	if starts := w.load(p, time.Millisecond, time.Millisecond); len(starts) > 0 {
		t.Errorf("got %+v", starts)
	}
}

func TestUsageFollowsAFunctionAndEndsWithIt(t *testing.T) {
	w := newWorld(t, 3, 2, true)
	f, broken := w.addFunction(concurrency(2), instances(0, 1)), w.addFunction(failing(api.ReasonSyntaxError))
	w.burst(f, 5)
	w.call(broken, w.routers[0])
	w.run(time.Second)
	usage := w.core.FunctionUsage()
	got := *usage[f.Name]
	got.ColdStarts = ColdStarts{}
	want := FunctionUsage{Environment: testPool.Environment, Reason: api.ReasonReady, Serving: 1, MaxInstances: 1, Running: 2, Waiting: 3}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("usage (-want +got):\n%s", diff)
	}
	if got := usage[broken.Name].ColdStarts; got.Failed[api.ReasonSyntaxError] != 1 || got.Phases[PhaseLoad].Count != 0 {
		t.Errorf("got %+v, want one failure and no load", got)
	}

	w.removeFunction(f)
	w.settle()
	if got := w.core.FunctionUsage(); len(got) != 1 || got[f.Name] != nil {
		t.Errorf("got %v, though the function is gone and only its pod drains", got)
	}
}

func TestBucketsIncludeTheirBound(t *testing.T) {
	var h Histogram
	for _, took := range []time.Duration{time.Millisecond, time.Millisecond + 1, time.Hour} {
		h.add(took)
	}
	if h.Count != 3 || h.AtMost[0] != 1 || h.AtMost[1] != 2 || h.AtMost[len(Buckets)-1] != 2 {
		t.Errorf("got %+v", h)
	}
}
