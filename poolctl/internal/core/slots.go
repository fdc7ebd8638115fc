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

// load sums the routers' use of a function.
type load struct {
	active, waiting int
	// recent is the most calls that may have been active since the last sum.
	recent int
	// stranded counts the slots of routers that have been absent for long.
	stranded int
}

func (c *Core) load(f *function) load {
	var sum load
	for _, s := range f.shares {
		sum.active += s.active
		sum.waiting += s.waiting
		sum.recent += max(s.recent, s.active)
		s.recent = 0
	}
	for _, p := range f.instances {
		if p.state != serving {
			continue
		}
		if c.mayHaveUnknownHolder(p) && c.due(f, c.started.Add(absenceLimit)) && !p.runtime.GetLoader() {
			sum.stranded += max(int(p.claim.GetConcurrency())-c.bookedSlots(p), 0)
		}
		for r, h := range p.holdings {
			if !r.connected && c.due(f, r.absentSince.Add(absenceLimit)) {
				sum.stranded += h.slots
			}
		}
	}
	return sum
}

// bookedSlots counts the slots on p that are known not to be free.
func (c *Core) bookedSlots(p *pod) int {
	booked := 0
	for r, h := range p.holdings {
		if r.connected || !p.sharable() || !c.due(p.function, r.absentSince.Add(absenceLimit)) {
			booked += h.slots
		}
	}
	return booked
}

// sharable reports whether p's runtime enforces its own concurrency, so that
// two routers can safely believe that they hold one slot.
func (p *pod) sharable() bool { return p.runtime.GetLoader() }

func (c *Core) freeSlots(p *pod) int {
	if p.state != serving ||
		c.mayHaveUnknownHolder(p) && (!p.sharable() || !c.due(p.function, c.started.Add(absenceLimit))) {
		return 0
	}
	return max(int(p.claim.GetConcurrency())-c.bookedSlots(p), 0)
}

func (f *function) withdraw(r *router, p *pod, h *holding) {
	h.withdrawing = true
	s := f.share(r)
	s.withdraw = append(s.withdraw, string(p.UID))
}

// A seat is one router's part in a round of shareSlots.
type seat struct {
	claimant
	*share
	router *router
	grants []*rpc.Grant
}

// shareSlots divides f's slots among the connected routers, and tells each what has changed.
func (c *Core) shareSlots(f *function) {
	c.recall(f)
	free := make([]int, len(f.instances))
	capacity := 0
	for i, p := range f.instances {
		free[i] = c.freeSlots(p)
		capacity += free[i]
	}
	seats := c.seats(f)
	claimants := make([]*claimant, len(seats))
	for i, s := range seats {
		capacity += s.held
		claimants[i] = &s.claimant
	}
	divide(capacity, claimants)

	grant := func(s *seat, slots int) {
		for i, p := range f.instances {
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
			if p.inherited = false; c.bookedSlots(p) == 0 {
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
// While it has an instance that is all of them, so that a first call
// through any router finds a slot.
func (c *Core) seats(f *function) []*seat {
	var seats []*seat
	for _, r := range c.routers {
		if !r.connected {
			continue
		}
		s := &seat{router: r}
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
	h := p.holdings[s.router]
	if h == nil {
		h = &holding{}
		p.holdings[s.router] = h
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
	standing := &rpc.Allotment{FunctionUid: string(f.uid), Limit: int32(s.target), Contended: contended}
	if s.waiting > 0 {
		standing.Notice = c.notice(f)
	}
	news := len(s.grants) > 0 || len(s.withdraw) > 0 || standing.GetNotice().GetRefuse()
	idle := s.active == 0 && !slices.ContainsFunc(f.instances, func(p *pod) bool { return p.holdings[s.router] != nil })
	if news || !idle && !proto.Equal(standing, s.sent) {
		allotment := proto.CloneOf(standing)
		allotment.Grants, allotment.Withdraw = s.grants, s.withdraw
		if s.router.update == nil {
			s.router.update = &rpc.Update{}
		}
		s.router.update.Functions = append(s.router.update.Functions, allotment)
		s.sent, s.withdraw = standing, nil
	}
	if standing.GetNotice().GetRefuse() {
		s.active, s.waiting = s.active-s.waiting, 0
		c.dirtyFunctions.add(f)
	}
	if idle {
		delete(f.shares, s.router)
	}
}
