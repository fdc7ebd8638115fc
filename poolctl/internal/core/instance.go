package core

import (
	"fmt"
	"time"

	"simmer.dev/simmer/api"
)

// The fetcher enforces loadTimeout, and says more about it. This is for one that does not.
const loadTimeoutMargin = 5 * time.Second

// tend acts on the deadlines of one instance.
func (c *Core) tend(f *function, p *pod) {
	if p.state == serving && !p.provenAt.IsZero() && c.due(f, p.provenAt) {
		p.endCrashLoop()
	}
	switch {
	case f.latest == nil:
		c.drain(p, "its function is gone")
	case p.state == loading && f.revision(p.claim.GetRevision()) == nil:
		// A fix must not wait for the load that it fixes.
		c.discard(p)
	case p.state == loading:
		limit := p.claim.GetLoadTimeout().AsDuration()
		if c.due(f, p.claimedAt.Add(limit+loadTimeoutMargin)) {
			c.lose(p, Problem{Reason: api.ReasonLoadTimeout,
				Summary: fmt.Sprintf("the function did not load in %s; raise its loadTimeout", limit)})
		}
	case p.state == serving && !p.unwellSince.IsZero() && c.due(f, p.unwellSince.Add(unwellLimit)):
		c.drain(p, "it is not Ready and its fetcher does not answer")
	case p.state == serving && !p.evictAt.IsZero() && c.due(f, p.evictAt):
		c.drain(p, "it could not be relabelled")
	case p.state == draining && f.outdated(p):
		c.drain(p, "it is out of date")
	}
	if p.state != deleted && !p.Relabelled && !p.relabelAt.IsZero() {
		c.relabelWhenDue(f, p)
	}
}

// drain stops new calls to p, and gives the running ones the function's timeout to end.
func (c *Core) drain(p *pod, why string) {
	c.release(p, why)
	if p.state != draining || !p.drainBy.IsZero() {
		return
	}
	limit := p.claim.GetTimeout().AsDuration()
	if f := p.function; p.claim == nil && f.latest != nil {
		limit = f.latest.Spec.Timeout.Duration
	}
	p.drainBy = c.now.Add(limit)
	c.touch(p)
}

// release stops new calls to p, and lets the running ones take as long as they like.
func (c *Core) release(p *pod, why string) {
	if p.state >= draining {
		return
	}
	p.state = draining
	c.record(p, reasonRetired, fmt.Sprintf("pod %s gets no more calls: %s", p.Name, why))
	c.touch(p)
}

func (c *Core) deleteIfDrained(f *function, p *pod) {
	if p.state != draining || !c.due(f, p.faultedAt.Add(p.crashReportGrace())) {
		return
	}
	inUse := len(p.holdings) > 0 || c.mayHaveUnknownHolder(p)
	if !inUse || !p.drainBy.IsZero() && c.due(f, p.drainBy) {
		c.discard(p)
	}
}

// audible reports whether a router may still start a call on p.
func (c *Core) audible(p *pod) bool {
	if p.state < draining {
		return p.state != loading
	}
	for _, h := range p.holdings {
		if !h.closed {
			return true
		}
	}
	return p.state == draining && c.mayHaveUnknownHolder(p) && !p.loadedAt.IsZero()
}
