package core

import (
	"maps"
	"slices"
	"time"
)

// The relabel starts a replacement pod, which competes with the load and the
// first call for the node's cores. So it waits for them, but not for long,
// since until then the ReplicaSet may delete the pod.
const (
	relabelAfterClaim = 50 * time.Millisecond
	relabelAfterLoad  = 10 * time.Millisecond

	// A burst of calls, and the load of large code, get more time while the pool has other spares.
	relabelAfterBurst     = 500 * time.Millisecond
	relabelAfterLargeCode = 3 * time.Second
	// Less code than this is unpacked before a replacement pod gets going.
	largeCodeBytes = 4 << 20
)

func (r Revision) large() bool {
	return r.Source != nil && r.Source.Artifact.Size >= largeCodeBytes
}

func (c *Core) relabelWhenDue(f *function, p *pod) {
	calls := 0
	for _, s := range f.demands {
		calls += s.active
	}
	// Two are enough: the load often ends before the rest of a burst has been reported.
	p.inBurst = p.inBurst || calls > 1
	at := p.relabelAt
	if later := p.deferUntil(); later.After(at) && p.pool.index.spares.len() > 0 {
		at, p.pool.deferred[p] = later, true
	}
	if c.due(f, at) {
		p.relabelAt = time.Time{}
		delete(p.pool.deferred, p)
		c.do(Relabel{Pod: p.Pod, Claim: p.claim})
	}
}

// deferUntil is how long p would have the node's cores to itself, if its pool can wait.
func (p *pod) deferUntil() (until time.Time) {
	switch {
	case p.state == draining:
		// Its log is found by its labels, and it will soon be gone.
		return until
	case p.large && p.state == loading:
		until = p.claimedAt.Add(relabelAfterLargeCode)
	case p.large:
		until = p.loadedAt.Add(relabelAfterLoad)
	}
	if burst := p.claimedAt.Add(relabelAfterBurst); p.inBurst && burst.After(until) {
		return burst
	}
	return until
}

// stopDeferringRelabels stops the waiting in a pool that has run out of spares.
func (c *Core) stopDeferringRelabels(pl *pool) {
	for _, p := range slices.SortedFunc(maps.Keys(pl.deferred), olderFirst) {
		if p.function != nil {
			c.dirtyFunctions.add(p.function)
		}
	}
	clear(pl.deferred)
}
