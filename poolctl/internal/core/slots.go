package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"simmer.dev/simmer/internal/rpc"
)

// stallLimit is how long a router's queue may stand still before every other
// router yields it the next slot to come free. Fair shares alone would not do:
// the slots that make up its share may be held by streams that never end.
const stallLimit = 20 * time.Millisecond

// slots is how many of that kind p has.
func (p *pod) slots(kind rpc.SlotKind) int {
	if kind == connectionSlot {
		return int(p.claim.GetConnections())
	}
	return int(p.claim.GetConcurrency())
}

// heldSlots counts the slots on p that are known not to be free.
func (c *Core) heldSlots(p *pod, kind rpc.SlotKind) int {
	held := 0
	for r, g := range p.granted {
		if r.kind == kind && (r.connected || !p.mayOvercommit(kind) || !c.reached(r.absentSince.Add(absenceLimit))) {
			held += g.slots
		}
	}
	return held
}

// mayOvercommit reports whether two routers can safely believe that they hold one slot.
// A loader enforces its own concurrency, and a WebSocket too many does less harm
// than one that is parted from the others.
func (p *pod) mayOvercommit(kind rpc.SlotKind) bool {
	return p.link.runtime.GetLoader() || kind == connectionSlot
}

func (c *Core) freeSlots(p *pod, kind rpc.SlotKind) int {
	if !p.inService() ||
		c.mayHaveUnknownHolder(p) && (!p.mayOvercommit(kind) || !c.reached(c.started.Add(absenceLimit))) {
		return 0
	}
	return max(p.slots(kind)-c.heldSlots(p, kind), 0)
}

func (f *function) withdraw(r holder, p *pod, g *grantedSlots) {
	g.withdrawing = true
	d := f.ensureDemand(r)
	d.withdraw = append(d.withdraw, string(p.UID))
}

// An allocation is one router's part in a round of allocateSlots.
type allocation struct {
	bid
	*routerDemand
	holder holder
	grants []*rpc.Grant
	// useCallSlots is true if its WebSockets must wait among the calls.
	useCallSlots bool
	// cutOff is true if it can reach no instance, so that no slot is of use to it.
	cutOff bool
}

// allocateSlots divides f's slots among the connected routers, and tells each what has changed.
func (c *Core) allocateSlots(f *function) {
	c.withdrawDraining(f)
	c.includeAllRouters(f)
	c.allocate(f, callSlot, f.instances, c.allocations(f, callSlot))
	c.allocateConnections(f)
}

// allocate divides the slots of one kind that allocations hold, and the free ones of
// instances, which it grants in that order.
func (c *Core) allocate(f *function, kind rpc.SlotKind, instances []*pod, allocations []*allocation) {
	free := make([]int, len(instances))
	capacity := 0
	for i, p := range instances {
		free[i] = c.freeSlots(p, kind)
		capacity += free[i]
	}
	bids := make([]*bid, 0, len(allocations))
	for _, a := range allocations {
		if !a.cutOff {
			capacity += a.held
			bids = append(bids, &a.bid)
		}
	}
	divide(capacity, bids)

	grant := func(a *allocation, slots int) {
		for i, p := range instances {
			if n := min(slots, free[i]); n > 0 && a.mayGrant(p) {
				a.grant(p, n, c.now)
				free[i] -= n
				slots -= n
			}
		}
	}
	for _, a := range allocations {
		if c.stalled(a) {
			grant(a, 1)
		}
	}
	for _, a := range allocations {
		grant(a, min(a.target-a.held, a.waiting))
	}
	// A router that still stalls cannot use the free slots. If they were handed out, the
	// others would yield those same slots again and again.
	if !slices.ContainsFunc(allocations, c.stalled) {
		for _, a := range allocations {
			grant(a, a.target-a.held)
		}
	}

	// Allocations are in order of need, so all after a stalled one yield to it.
	contended := slices.ContainsFunc(allocations, func(a *allocation) bool { return a.waiting > 0 && !a.cutOff })
	yield := false
	for _, a := range allocations {
		if yield {
			a.target = max(min(a.target, a.held-1), 0)
		}
		yield = yield || c.stalled(a)
		c.sendAllotment(f, a, contended)
	}
}

// withdrawDraining withdraws the instances that take no more calls, or none from a router, and forgets the
// grants that routers have given back for good.
func (c *Core) withdrawDraining(f *function) {
	for _, p := range f.instances {
		// Nobody vouches that an inherited single-use pod has not had its call.
		if p.claim.inherited && p.state == serving && p.claim.GetSingleUse() && !c.mayHaveUnknownHolder(p) {
			p.claim.inherited = false
			if c.heldSlots(p, callSlot) == 0 {
				c.drainWithDeadline(p, "it may have had its one call")
			}
		}
		for r, g := range p.granted {
			switch {
			case g.slots == 0 && (g.closed || !r.connected):
				delete(p.granted, r)
			case r.connected && !g.withdrawing && (p.state >= draining || !p.reachableBy(r.router)):
				f.withdraw(r, p, g)
			}
		}
	}
}

// includeAllRouters gives every connected router a part in f while that has an
// instance, so that a first call through any router finds a slot.
func (c *Core) includeAllRouters(f *function) {
	if !slices.ContainsFunc(f.instances, (*pod).open) {
		return
	}
	for _, r := range c.routers {
		if r.connected {
			f.ensureDemand(holder{r, callSlot})
		}
	}
}

// allocations returns the routers that have a part in f, the longest stalled first.
func (c *Core) allocations(f *function, kind rpc.SlotKind) []*allocation {
	var allocations []*allocation
	for _, router := range c.routers {
		r := holder{router, kind}
		demand := f.demands[r]
		if !r.connected || demand == nil {
			continue
		}
		a := &allocation{bid: bid{demand: demand.active}, routerDemand: demand, holder: r, cutOff: f.cutOff(router)}
		for _, p := range f.instances {
			if g := p.granted[r]; g != nil && p.open() && !g.withdrawing {
				a.held += g.slots
			}
		}
		allocations = append(allocations, a)
	}
	slices.SortStableFunc(allocations, func(x, y *allocation) int {
		if x.waiting == 0 || y.waiting == 0 {
			return cmp.Or(falseFirst(x.waiting == 0, y.waiting == 0), cmp.Compare(y.held, x.held))
		}
		return x.stalledSince.Compare(y.stalledSince)
	})
	return allocations
}

func (d *routerDemand) stallsAt() time.Time { return d.stalledSince.Add(stallLimit) }

func (c *Core) stalled(a *allocation) bool {
	return a.waiting > 0 && !a.cutOff && c.reached(a.stallsAt())
}

// mayGrant is false while the router has yet to confirm that it gave p up, or cannot reach it.
func (a *allocation) mayGrant(p *pod) bool {
	g := p.granted[a.holder]
	return (g == nil || !g.withdrawing || g.closed) && p.reachableBy(a.holder.router)
}

// grant gives the router slots on p.
func (a *allocation) grant(p *pod, slots int, now time.Time) {
	g := p.granted[a.holder]
	if g == nil {
		g = &grantedSlots{}
		p.granted[a.holder] = g
	}
	if g.closed {
		g.withdrawing, g.closed = false, false
		a.held += g.slots
	}
	g.slots += slots
	a.held += slots
	// Its next report will say the same.
	a.waiting, a.stalledSince = max(a.waiting-slots, 0), now
	a.grants = append(a.grants, &rpc.Grant{Instance: p.instance(), Slots: int32(slots)})
}

func (p *pod) instance() *rpc.Instance {
	instance := &rpc.Instance{
		Id:               string(p.UID),
		Address:          p.address(),
		Revision:         p.claim.GetRevision(),
		Timeout:          p.claim.GetTimeout(),
		Concurrency:      p.claim.GetConcurrency(),
		SingleUse:        p.claim.GetSingleUse(),
		RuntimeContainer: p.link.runtime.GetContainer(),
		RuntimeRestarts:  p.claim.GetRuntimeRestarts(),
	}
	if p.link.runtime.GetLoader() {
		instance.Token = p.claim.GetToken()
	}
	return instance
}

// sendAllotment sends a router its allotment, if there is anything new in it.
func (c *Core) sendAllotment(f *function, a *allocation, contended bool) {
	state := &rpc.Allotment{FunctionUid: string(f.uid), Kind: a.holder.kind, Limit: int32(a.target), Contended: contended}
	if a.waiting > 0 {
		state.Notice = cmp.Or(c.unreachableNotice(f, a.holder.router), c.notice(f))
	}
	emptiesQueue := state.GetNotice().GetRefuse() || a.useCallSlots && a.waiting > 0
	changed := len(a.grants) > 0 || len(a.withdraw) > 0 || emptiesQueue
	idle := a.active == 0 && !slices.ContainsFunc(f.instances, func(p *pod) bool { return p.granted[a.holder] != nil })
	if changed || !idle && !proto.Equal(state, a.sent) {
		allotment := proto.CloneOf(state)
		allotment.Grants, allotment.Withdraw, allotment.UseCallSlots = a.grants, a.withdraw, a.useCallSlots
		update := a.holder.pendingUpdate()
		update.Functions = append(update.Functions, allotment)
		a.sent, a.withdraw = state, nil
	}
	if emptiesQueue {
		a.active, a.waiting = a.active-a.waiting, 0
		c.dirtyFunctions.add(f)
	}
	if idle {
		delete(f.demands, a.holder)
	}
}
