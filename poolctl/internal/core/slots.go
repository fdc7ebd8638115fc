package core

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"simmer.dev/simmer/internal/rpc"
)

// stallLimit is how long a router's queue may stand still before every other
// router yields it the next slot to come free. Fair shares alone would not do:
// the slots that make up its share may be held by streams that never end.
const stallLimit = 20 * time.Millisecond

// A totalDemand sums the routers' use of a function, counted in calls.
type totalDemand struct {
	active, waiting int
	// recent is the most calls that may have been active since the last sum.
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
	for r, s := range f.demands {
		if r.kind != kind {
			continue
		}
		sum.active += s.active
		sum.waiting += s.waiting
		sum.recent += max(s.recent, s.active)
		s.recent = 0
	}
	for _, p := range f.instances {
		if p.state != serving {
			continue
		}
		if kind == connectionSlot {
			// Routers leave these out, but they fill an instance that the function keeps.
			sum.active += p.closedConnections()
			sum.recent += p.closedConnections()
			continue
		}
		if c.mayHaveUnknownHolder(p) && c.due(f, c.started.Add(absenceLimit)) && !p.link.runtime.GetLoader() {
			sum.stranded += max(p.slots(kind)-c.heldSlots(p, kind), 0)
		}
		for r, h := range p.granted {
			if r.kind == kind && !r.connected && c.due(f, r.absentSince.Add(absenceLimit)) {
				sum.stranded += h.slots
			}
		}
	}
	return sum
}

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
	for r, h := range p.granted {
		if r.kind == kind && (r.connected || !p.mayOvercommit(kind) || !c.due(p.function, r.absentSince.Add(absenceLimit))) {
			held += h.slots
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
	if p.state != serving ||
		c.mayHaveUnknownHolder(p) && (!p.mayOvercommit(kind) || !c.due(p.function, c.started.Add(absenceLimit))) {
		return 0
	}
	return max(p.slots(kind)-c.heldSlots(p, kind), 0)
}

func (f *function) withdraw(r holder, p *pod, h *grantedSlots) {
	h.withdrawing = true
	s := f.ensureDemand(r)
	s.withdraw = append(s.withdraw, string(p.UID))
}

// An allocation is one router's part in a round of allocateSlots.
type allocation struct {
	bid
	*routerDemand
	holder holder
	grants []*rpc.Grant
	// useCallSlots is true if its WebSockets must wait among the calls.
	useCallSlots bool
}

// allocateSlots divides f's slots among the connected routers, and tells each what has changed.
func (c *Core) allocateSlots(f *function) {
	c.withdrawDraining(f)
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
	bids := make([]*bid, len(allocations))
	for i, s := range allocations {
		capacity += s.held
		bids[i] = &s.bid
	}
	divide(capacity, bids)

	grant := func(s *allocation, slots int) {
		for i, p := range instances {
			if n := min(slots, free[i]); n > 0 && s.grant(p, n, c.now) {
				free[i] -= n
				slots -= n
			}
		}
	}
	for _, s := range allocations {
		if c.stalled(f, s) {
			grant(s, 1)
		}
	}
	for _, s := range allocations {
		grant(s, min(s.target-s.held, s.waiting))
	}
	for _, s := range allocations {
		grant(s, s.target-s.held)
	}

	// Allocations are in order of need, so all after a stalled one yield to it.
	contended := slices.ContainsFunc(allocations, func(s *allocation) bool { return s.waiting > 0 })
	yield := false
	for _, s := range allocations {
		if yield {
			s.target = max(min(s.target, s.held-1), 0)
		}
		yield = yield || c.stalled(f, s)
		c.sendAllotment(f, s, contended)
	}
}

// withdrawDraining withdraws the instances that take no more calls, and forgets the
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
		for r, h := range p.granted {
			switch {
			case h.slots == 0 && (h.closed || !r.connected):
				delete(p.granted, r)
			case p.state >= draining && r.connected && !h.withdrawing:
				f.withdraw(r, p, h)
			}
		}
	}
}

// allocations returns the routers that have a part in f, the longest stalled first.
// While it has an instance all of them get call slots, so that a first call
// through any router finds one.
func (c *Core) allocations(f *function, kind rpc.SlotKind) []*allocation {
	var allocations []*allocation
	for r := range c.holders() {
		if !r.connected || r.kind != kind || kind == connectionSlot && f.demands[r] == nil {
			continue
		}
		s := &allocation{holder: r}
		for _, p := range f.instances {
			if h := p.granted[r]; h != nil && p.open() && !h.withdrawing {
				s.held += h.slots
			}
		}
		if f.demands[r] != nil || slices.ContainsFunc(f.instances, (*pod).open) {
			s.routerDemand = f.ensureDemand(r)
			s.demand = s.active
			allocations = append(allocations, s)
		}
	}
	slices.SortStableFunc(allocations, func(a, b *allocation) int {
		if a.waiting == 0 || b.waiting == 0 {
			return cmp.Or(falseFirst(a.waiting == 0, b.waiting == 0), cmp.Compare(b.held, a.held))
		}
		return a.stalledSince.Compare(b.stalledSince)
	})
	return allocations
}

func (c *Core) stalled(f *function, s *allocation) bool {
	return s.waiting > 0 && c.due(f, s.stalledSince.Add(stallLimit))
}

// grant gives the router slots on p, unless the router has yet to confirm that it gave p up.
func (s *allocation) grant(p *pod, slots int, now time.Time) bool {
	h := p.granted[s.holder]
	if h == nil {
		h = &grantedSlots{}
		p.granted[s.holder] = h
	}
	if h.withdrawing && !h.closed {
		return false
	}
	if h.closed {
		h.withdrawing, h.closed = false, false
		s.held += h.slots
	}
	h.slots += slots
	s.held += slots
	// Its next report will say the same.
	s.waiting, s.stalledSince = max(s.waiting-slots, 0), now
	s.grants = append(s.grants, &rpc.Grant{Instance: p.instance(), Slots: int32(slots)})
	return true
}

func (p *pod) instance() *rpc.Instance {
	instance := &rpc.Instance{
		Id:               string(p.UID),
		Address:          net.JoinHostPort(p.IP, strconv.Itoa(int(p.link.runtime.GetPort()))),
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
func (c *Core) sendAllotment(f *function, s *allocation, contended bool) {
	standing := &rpc.Allotment{FunctionUid: string(f.uid), Kind: s.holder.kind, Limit: int32(s.target), Contended: contended}
	if s.waiting > 0 {
		standing.Notice = c.notice(f)
	}
	emptiesQueue := standing.GetNotice().GetRefuse() || s.useCallSlots && s.waiting > 0
	news := len(s.grants) > 0 || len(s.withdraw) > 0 || emptiesQueue
	idle := s.active == 0 && !slices.ContainsFunc(f.instances, func(p *pod) bool { return p.granted[s.holder] != nil })
	if news || !idle && !proto.Equal(standing, s.sent) {
		allotment := proto.CloneOf(standing)
		allotment.Grants, allotment.Withdraw, allotment.UseCallSlots = s.grants, s.withdraw, s.useCallSlots
		if s.holder.update == nil {
			s.holder.update = &rpc.Update{}
		}
		s.holder.update.Functions = append(s.holder.update.Functions, allotment)
		s.sent, s.withdraw = standing, nil
	}
	if emptiesQueue {
		s.active, s.waiting = s.active-s.waiting, 0
		c.dirtyFunctions.add(f)
	}
	if idle {
		delete(f.demands, s.holder)
	}
}
