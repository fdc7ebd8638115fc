package core

import (
	"slices"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/backoff"
)

const (
	// storeGrace keeps a restart of the store, or the loss of one replica, out of status.
	storeGrace = 10 * time.Second
	// unwatchedProbeInterval spaces out the probes while no pod keeps trying the store.
	unwatchedProbeInterval = 5 * time.Second
)

// probeBackoff starts short, because the trouble may be that of one pod alone.
var probeBackoff = backoff.Exponential{Initial: time.Second, Max: time.Minute, Factor: 4}

// A storeOutage lasts from when a pod of a pool cannot reach the store until one can. Meanwhile
// the pool gives stored code only a pod now and then, as a probe, and no revision is blamed.
// It is a pool's, since a tenant controls what its fetchers say, and what they may dial.
type storeOutage struct {
	problem Problem
	// probes counts the pod that began the outage, too.
	probes    int
	lastProbe time.Time
	// pods has those that were claimed during the outage or have told of it. Some may have gone.
	pods []*pod
}

// A storeState is what a load has made of the store.
type storeState struct {
	// problem is set while the fetcher tries in vain.
	problem *Problem
	// answered is true while it has no trouble, and delayed once it has had any.
	answered, delayed bool
}

// noteStore records whether p's fetcher could reach the store. tried is nil until it knows.
func (c *Core) noteStore(p *pod, tried *rpc.StoreAttempt) {
	state, pl := &p.claim.store, p.pool
	switch {
	case p.state != loading || tried == nil:
	case tried.GetError() == "":
		// What an inherited pod tells may be long past.
		if !state.answered && (state.delayed || !p.claim.inherited) && pl.storeOutage != nil {
			pl.storeOutage = nil
			c.replan(pl.functions)
		}
		state.problem, state.answered = nil, true
	case state.problem == nil:
		*state = storeState{problem: &Problem{api.ReasonStoreUnavailable, rpc.StoreUnreachable, tried.GetError()}, delayed: true}
		if pl.storeOutage == nil {
			pl.storeOutage = &storeOutage{problem: *state.problem, probes: 1, lastProbe: c.now}
			c.replan(pl.functions)
		}
		pl.storeOutage.add(p)
		if p.claim.inherited {
			p.function.storeWaitSince = c.now.Add(-storeGrace) // Status may tell of it already.
		}
	}
}

func (o *storeOutage) add(p *pod) {
	o.pods = append(slices.DeleteFunc(o.pods, func(other *pod) bool { return other == p || !other.triesStore() }), p)
}

func (p *pod) triesStore() bool { return p.state == loading && p.function != nil }

// failedForStore reports whether p's load ran out of the time that it spent waiting for the store.
func (p *pod) failedForStore(reason api.Reason) bool {
	return p.claim.store.problem != nil && reason == api.ReasonStoreUnavailable || p.claim.store.delayed && reason == api.ReasonLoadTimeout
}

// outageFor returns the outage that affects r, or nil.
func (c *Core) outageFor(r *revision) *storeOutage {
	if r.Source == nil {
		return nil
	}
	return c.pools[r.pool].storeOutage
}

func (o *storeOutage) nextProbe() time.Time {
	wait := probeBackoff.Delay(o.probes)
	if !slices.ContainsFunc(o.pods, (*pod).triesStore) {
		wait = min(wait, unwatchedProbeInterval)
	}
	return o.lastProbe.Add(wait)
}

// heldForStore reports whether no pod may be claimed for r until the next probe is due.
func (c *Core) heldForStore(r *revision) bool {
	outage := c.outageFor(r)
	return outage != nil && !c.reached(outage.nextProbe())
}

// limitToProbe returns how many of the pods that f wants for r it may ask for.
func (c *Core) limitToProbe(f *function, r *revision, pods int) int {
	outage := c.outageFor(r)
	if outage == nil || pods <= 0 {
		return pods
	}
	c.beginStoreWait(f)
	if c.heldForStore(r) {
		// The probe is due sooner if the last pod that tries should go.
		c.wakeAt(f, outage.nextProbe())
		c.wakeAt(f, c.now.Add(unwatchedProbeInterval))
		return 0
	}
	return 1
}

// countProbe is told of every claim. The functions that lost the turn leave the pool's queue.
func (c *Core) countProbe(r *revision, p *pod) {
	if outage := c.outageFor(r); outage != nil {
		outage.probes, outage.lastProbe = outage.probes+1, c.now
		outage.add(p)
		c.replan(p.pool.functions)
	}
}

func (c *Core) beginStoreWait(f *function) {
	if f.storeWaitSince.IsZero() {
		f.storeWaitSince = c.now
	}
}

// trackStoreWait notes since when a load of f's has waited for the store.
func (c *Core) trackStoreWait(f *function) {
	switch {
	case f.storeTrouble() != nil:
		c.beginStoreWait(f)
	case !slices.ContainsFunc(f.revisions(), func(r *revision) bool { return c.outageFor(r) != nil }):
		f.storeWaitSince = time.Time{}
	}
}

// storeTrouble returns what one of f's own loading pods has against the store, or nil.
func (f *function) storeTrouble() *Problem {
	for _, p := range f.instances {
		if p.state == loading && p.claim.store.problem != nil {
			return p.claim.store.problem
		}
	}
	return nil
}

// storeProblem says why f's loads of r wait for the store, or returns nil.
func (c *Core) storeProblem(f *function, r *revision) *Problem {
	// A load that is past the store will end without it.
	passed := func(p *pod) bool {
		return p.state == loading && p.claim.store.answered && p.claim.GetRevision() == r.Name
	}
	if f.storeWaitSince.IsZero() || r.Source == nil || slices.ContainsFunc(f.instances, passed) {
		return nil
	}
	if outage := c.outageFor(r); outage != nil {
		return &outage.problem
	}
	return f.storeTrouble()
}

// lastingStoreProblem is storeProblem for status. It is nil for a function that has the instances
// that it must have. Any other keeps asking for a pod, so the store's return is noticed.
func (c *Core) lastingStoreProblem(f *function, n instanceCounts) *Problem {
	served := f.latest == f.good && n.serving >= max(min(f.MinInstances, f.MaxInstances), 1)
	if served || !c.reached(f.storeWaitSince.Add(storeGrace)) {
		return nil
	}
	return c.storeProblem(f, f.latest)
}
