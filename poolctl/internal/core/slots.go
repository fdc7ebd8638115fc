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

// load sums the routers' use of a function, counted in calls.
type load struct {
	active, waiting int
	// recent is the most calls that may have been active since the last sum.
	recent int
	// stranded counts the slots of routers that have been absent for long.
	stranded int
}

func (c *Core) load(f *function) load {
	calls, connections := c.loadOf(f, callSlot), c.loadOf(f, connectionSlot)
	return load{
		active:   max(calls.active, c.asCalls(f, connections.active)),
		recent:   max(calls.recent, c.asCalls(f, connections.recent)),
		waiting:  calls.waiting + connections.waiting,
		stranded: calls.stranded,
	}
}

func (c *Core) loadOf(f *function, kind rpc.SlotKind) load {
	var sum load
	for r, s := range f.shares {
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
		if c.mayHaveUnknownHolder(p) && c.due(f, c.started.Add(absenceLimit)) && !p.runtime.GetLoader() {
			sum.stranded += max(p.slots(kind)-c.bookedSlots(p, kind), 0)
		}
		for r, h := range p.holdings {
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

// bookedSlots counts the slots on p that are known not to be free.
func (c *Core) bookedSlots(p *pod, kind rpc.SlotKind) int {
	booked := 0
	for r, h := range p.holdings {
		if r.kind == kind && (r.connected || !p.sharable(kind) || !c.due(p.function, r.absentSince.Add(absenceLimit))) {
			booked += h.slots
		}
	}
	return booked
}

// sharable reports whether two routers can safely believe that they hold one slot.
// A loader enforces its own concurrency, and a WebSocket too many does less harm
// than one that is parted from the others.
func (p *pod) sharable(kind rpc.SlotKind) bool {
	return p.runtime.GetLoader() || kind == connectionSlot
}

func (c *Core) freeSlots(p *pod, kind rpc.SlotKind) int {
	if p.state != serving ||
		c.mayHaveUnknownHolder(p) && (!p.sharable(kind) || !c.due(p.function, c.started.Add(absenceLimit))) {
		return 0
	}
	return max(p.slots(kind)-c.bookedSlots(p, kind), 0)
}

func (f *function) withdraw(r holder, p *pod, h *holding) {
	h.withdrawing = true
	s := f.share(r)
	s.withdraw = append(s.withdraw, string(p.UID))
}

// A seat is one router's part in a round of shareSlots.
type seat struct {
	claimant
	*share
	holder holder
	grants []*rpc.Grant
	// useCallSlots is true if its WebSockets must wait among the calls.
	useCallSlots bool
}

// shareSlots divides f's slots among the connected routers, and tells each what has changed.
func (c *Core) shareSlots(f *function) {
	c.recall(f)
	c.allot(f, callSlot, f.instances, c.seats(f, callSlot))
	c.shareConnections(f)
}

// allot divides the slots of one kind that seats hold, and the free ones of
// instances, which it grants in that order.
func (c *Core) allot(f *function, kind rpc.SlotKind, instances []*pod, seats []*seat) {
	free := make([]int, len(instances))
	capacity := 0
	for i, p := range instances {
		free[i] = c.freeSlots(p, kind)
		capacity += free[i]
	}
	claimants := make([]*claimant, len(seats))
	for i, s := range seats {
		capacity += s.held
		claimants[i] = &s.claimant
	}
	divide(capacity, claimants)

	grant := func(s *seat, slots int) {
		for i, p := range instances {
			if n := min(slots, free[i]); n > 0 && s.take(p, n, c.now) {
				free[i] -= n
				slots -= n
			}
		}
	}
	for _, s := range seats {
		if c.stalled(f, s) {
			grant(s, 1)
		}
	}
	for _, s := range seats {
		grant(s, min(s.target-s.held, s.waiting))
	}
	for _, s := range seats {
		grant(s, s.target-s.held)
	}

	// Seats are in order of need, so all after a stalled one yield to it.
	contended := slices.ContainsFunc(seats, func(s *seat) bool { return s.waiting > 0 })
	yield := false
	for _, s := range seats {
		if yield {
			s.target = max(min(s.target, s.held-1), 0)
		}
		yield = yield || c.stalled(f, s)
		c.tell(f, s, contended)
	}
}

// recall withdraws the instances that take no more calls, and forgets the
// holdings that routers have given back for good.
func (c *Core) recall(f *function) {
	for _, p := range f.instances {
		// Nobody vouches that an inherited single-use pod has not had its call.
		if p.inherited && p.state == serving && p.claim.GetSingleUse() && !c.mayHaveUnknownHolder(p) {
			p.inherited = false
			if c.bookedSlots(p, callSlot) == 0 {
				c.drain(p, "it may have had its one call")
			}
		}
		for r, h := range p.holdings {
			switch {
			case h.slots == 0 && (h.closed || !r.connected):
				delete(p.holdings, r)
			case p.state >= draining && r.connected && !h.withdrawing:
				f.withdraw(r, p, h)
			}
		}
	}
}

// seats returns the routers that have a part in f, the longest stalled first.
// While it has an instance all of them get call slots, so that a first call
// through any router finds one.
func (c *Core) seats(f *function, kind rpc.SlotKind) []*seat {
	var seats []*seat
	for r := range c.holders() {
		if !r.connected || r.kind != kind || kind == connectionSlot && f.shares[r] == nil {
			continue
		}
		s := &seat{holder: r}
		for _, p := range f.instances {
			if h := p.holdings[r]; h != nil && p.open() && !h.withdrawing {
				s.held += h.slots
			}
		}
		if f.shares[r] != nil || slices.ContainsFunc(f.instances, (*pod).open) {
			s.share = f.share(r)
			s.demand = s.active
			seats = append(seats, s)
		}
	}
	slices.SortStableFunc(seats, func(a, b *seat) int {
		if a.waiting == 0 || b.waiting == 0 {
			return cmp.Or(falseFirst(a.waiting == 0, b.waiting == 0), cmp.Compare(b.held, a.held))
		}
		return a.stalledSince.Compare(b.stalledSince)
	})
	return seats
}

func (c *Core) stalled(f *function, s *seat) bool {
	return s.waiting > 0 && c.due(f, s.stalledSince.Add(stallLimit))
}

// take books slots on p, unless the router has yet to confirm that it gave p up.
func (s *seat) take(p *pod, slots int, now time.Time) bool {
	h := p.holdings[s.holder]
	if h == nil {
		h = &holding{}
		p.holdings[s.holder] = h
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
		Address:          net.JoinHostPort(p.IP, strconv.Itoa(int(p.runtime.GetPort()))),
		Revision:         p.claim.GetRevision(),
		Timeout:          p.claim.GetTimeout(),
		Concurrency:      p.claim.GetConcurrency(),
		SingleUse:        p.claim.GetSingleUse(),
		RuntimeContainer: p.runtime.GetContainer(),
		RuntimeRestarts:  p.claim.GetRuntimeRestarts(),
	}
	if p.runtime.GetLoader() {
		instance.Token = p.claim.GetToken()
	}
	return instance
}

// tell sends a router its allotment, if there is anything new in it.
func (c *Core) tell(f *function, s *seat, contended bool) {
	standing := &rpc.Allotment{FunctionUid: string(f.uid), Kind: s.holder.kind, Limit: int32(s.target), Contended: contended}
	if s.waiting > 0 {
		standing.Notice = c.notice(f)
	}
	emptiesQueue := standing.GetNotice().GetRefuse() || s.useCallSlots && s.waiting > 0
	news := len(s.grants) > 0 || len(s.withdraw) > 0 || emptiesQueue
	idle := s.active == 0 && !slices.ContainsFunc(f.instances, func(p *pod) bool { return p.holdings[s.holder] != nil })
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
		delete(f.shares, s.holder)
	}
}
