package core

import (
	"time"

	"simmer.dev/simmer/internal/rpc"
)

// A routerDemand is one connected holder's use of one function.
type routerDemand struct {
	active, waiting int
	// recent is the most calls that were active since the function was last sized.
	recent       int
	stalledSince time.Time
	caller       *rpc.Caller
	withdraw     []string
	sent         *rpc.Allotment
}

func (f *function) ensureDemand(r holder) *routerDemand {
	if f.demands[r] == nil {
		f.demands[r] = &routerDemand{}
	}
	return f.demands[r]
}

// A totalDemand sums the routers' use of a function, counted in calls.
type totalDemand struct {
	active, waiting int
	// recent is the most calls that may have been active since resetRecentDemand.
	recent int
	// stranded counts the slots of routers that have been absent for long.
	stranded int
}

func (c *Core) demand(f *function) totalDemand {
	calls, connections := c.demandOf(f, callSlot), c.demandOf(f, connectionSlot)
	return totalDemand{
		active:   max(calls.active, c.asCalls(f, connections.active)),
		recent:   max(calls.recent, c.asCalls(f, connections.recent)),
		waiting:  calls.waiting + connections.waiting,
		stranded: calls.stranded,
	}
}

func (c *Core) demandOf(f *function, kind rpc.SlotKind) totalDemand {
	var sum totalDemand
	for r, d := range f.demands {
		if r.kind != kind {
			continue
		}
		sum.active += d.active
		sum.waiting += d.waiting
		sum.recent += max(d.recent, d.active)
	}
	for _, p := range f.instances {
		if !p.inService() {
			continue
		}
		if kind == connectionSlot {
			// Routers leave these out, but they fill an instance that the function keeps.
			sum.active += p.closedConnections()
			sum.recent += p.closedConnections()
			continue
		}
		if c.mayHaveUnknownHolder(p) && c.reached(c.started.Add(absenceLimit)) && !p.link.runtime.GetLoader() {
			sum.stranded += max(p.slots(kind)-c.heldSlots(p, kind), 0)
		}
		for r, g := range p.granted {
			if r.kind == kind && !r.connected && c.reached(r.absentSince.Add(absenceLimit)) {
				sum.stranded += g.slots
			}
		}
	}
	return sum
}

func (f *function) resetRecentDemand() {
	for _, demand := range f.demands {
		demand.recent = 0
	}
}
