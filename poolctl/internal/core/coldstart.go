package core

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/clip"
)

// maxEntryBytes bounds what a tenant's pod can put in status.
const maxEntryBytes = 1 << 10

// A Phase is a part of a cold start. Each begins as the one before it ends.
type Phase int

const (
	// PhaseWait lasts from the need for an instance until a spare pod is chosen.
	PhaseWait Phase = iota
	// PhaseClaim is the time that neither waiting nor the fetcher accounts for:
	// the claim's way there, the answer's way back, and a relabel that comes first.
	PhaseClaim
	// PhaseFetch puts the code in the pod.
	PhaseFetch
	// PhaseLoad has the runtime import it.
	PhaseLoad
	phases
)

func (p Phase) String() string { return [phases]string{"wait", "claim", "fetch", "load"}[p] }

// ColdStart tells how the load of a claim that this leader made has ended.
type ColdStart struct {
	Function types.NamespacedName
	Revision string
	Pod      Pod
	// Caller is a call that was waiting when the pod was claimed, if one was.
	Caller *rpc.Caller
	// Entry is what the pod says that it chose to run.
	Entry string
	// Failure is empty if the function loaded. Otherwise only PhaseWait is known.
	Failure      api.Reason
	Began, Ended time.Time
	Phases       [phases]time.Duration
}

func (ColdStart) action() {}

// beginColdStart is called as p is claimed for f.
func (c *Core) beginColdStart(f *function, p *pod, class priority) {
	start := &ColdStart{Function: f.Name, Revision: p.claim.GetRevision(), Began: f.queuedAt[class]}
	if class == forTrial {
		// It waits by design, and would hide how long calls do.
		start.Began = c.now
	}
	for r := range c.holders() {
		d := f.demands[r]
		// No call waits for a pod that replaces another.
		if d == nil || d.waiting == 0 || p.claim.surge {
			continue
		}
		// A queue may be older than the function's request for a pod, or than this leader.
		if d.stalledSince.Before(start.Began) {
			start.Began = d.stalledSince
		}
		if start.Caller == nil || start.Caller.GetTraceParent() == "" && d.caller.GetTraceParent() != "" {
			start.Caller = d.caller
		}
	}
	start.Phases[PhaseWait] = c.now.Sub(start.Began)
	p.claim.coldStart = start
}

// finishColdStart is called when p has loaded.
func (c *Core) finishColdStart(p *pod, status *rpc.FetcherStatus) {
	start := c.endColdStart(p)
	if start == nil {
		return
	}
	// The fetcher's figures are a tenant's word, so they only divide what was measured here.
	rest := c.now.Sub(p.claim.at)
	take := func(reported time.Duration) time.Duration {
		part := min(max(reported, 0), rest)
		rest -= part
		return part
	}
	start.Phases[PhaseFetch] = take(status.GetFetchTime().AsDuration())
	start.Phases[PhaseLoad] = take(status.GetLoadTime().AsDuration())
	start.Phases[PhaseClaim] = rest
	start.Entry = clip.To(status.GetEntry(), maxEntryBytes)
	p.function.coldStarts.add(start)
	p.function.lastColdStart = *start
	p.pool.coldStarts.add(start.Ended.Sub(start.Began))
	c.do(*start)
}

// failColdStart is called when p has failed to load.
func (c *Core) failColdStart(p *pod, reason api.Reason) {
	start := c.endColdStart(p)
	if start != nil {
		start.Failure = reason
		p.function.coldStarts.add(start)
		c.do(*start)
	}
}

// endColdStart returns nil if p's claim is another leader's, which may have beaten ours.
func (c *Core) endColdStart(p *pod) *ColdStart {
	start := p.claim.coldStart
	p.claim.coldStart = nil
	if start == nil || p.claim.inherited {
		return nil
	}
	start.Pod, start.Ended = p.Pod, c.now
	return start
}
