package core

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"simmer.dev/simmer/internal/rpc"
)

// connections is how many WebSockets an instance of r holds apart from its calls.
// The one call of a single-use instance may be a WebSocket, so that has none.
func (r *revision) connections(runtime *rpc.Runtime) int {
	if r.Spec.Scaling.SingleUse || runtime.GetLoader() && !runtime.GetFreesUpgradedCalls() {
		return 0
	}
	return r.connectionLimit()
}

func (r *revision) connectionLimit() int {
	return int(ptr.Deref(r.Spec.Scaling.Connections, rpc.DefaultConnections))
}

// asCalls returns a number of calls that needs as many instances as so many WebSockets do.
func (c *Core) asCalls(f *function, connections int) int {
	if connections == 0 {
		return 0
	}
	// A revision is read from where a tenant can write, with no schema to check it.
	limit := max(cmp.Or(f.good, f.latest).connectionLimit(), 1)
	return (connections + limit - 1) / limit * c.concurrency(f)
}

// allocateConnections offers the connection slots of as few instances as can hold the
// function's WebSockets, and takes back the others'. Clients on one instance see each
// other, so a room must not be split while one instance could hold it.
func (c *Core) allocateConnections(f *function) {
	wanted, asked := 0, false
	for r, s := range f.demands {
		if r.kind == connectionSlot {
			wanted, asked = wanted+s.active, true
		}
	}
	if !asked {
		return
	}
	// An instance that this leader has yet to hear from may be the one that has them.
	instances := slices.DeleteFunc(slices.Clone(f.instances), func(p *pod) bool { return !p.open() || p.reach.lost })
	slices.SortStableFunc(instances, func(a, b *pod) int {
		return cmp.Compare(b.offeredConnections(), a.offeredConnections())
	})
	var offered []*pod
	room, countsAsCalls := 0, false
	for _, p := range instances {
		switch {
		case p.claimed() && p.slots(connectionSlot) == 0:
			countsAsCalls = true
		case room < max(wanted, 1):
			offered = append(offered, p)
			room += max(p.slots(connectionSlot)-p.closedConnections(), p.offeredConnections())
		default:
			f.withdrawConnections(p)
		}
	}
	allocations := c.allocations(f, connectionSlot)
	for _, s := range allocations {
		s.useCallSlots = countsAsCalls && room < wanted
	}
	c.allocate(f, connectionSlot, offered, allocations)
}

// withdrawConnections stops new WebSockets to p. Those that are open stay.
func (f *function) withdrawConnections(p *pod) {
	for r, g := range p.granted {
		if r.kind == connectionSlot && r.connected && !g.withdrawing {
			f.withdraw(r, p, g)
		}
	}
}

// offeredConnections counts the connection slots on p that routers hold and may use again.
func (p *pod) offeredConnections() (n int) {
	for r, g := range p.granted {
		if r.kind == connectionSlot && !g.withdrawing {
			n += g.slots
		}
	}
	return n
}

// closedConnections counts the WebSockets on p whose slots routers give back afterwards.
func (p *pod) closedConnections() (n int) {
	for r, g := range p.granted {
		if r.kind == connectionSlot && g.closed {
			n += g.slots
		}
	}
	return n
}
