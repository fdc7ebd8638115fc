package routes

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// A Set decides which routes are served. The outcome depends only on the routes
// that it has, so all routers agree, whatever order their changes came in. A
// change judges only the routes that it bears on. A Set is for one goroutine.
type Set struct {
	claims map[types.NamespacedName]*Claim
	// claimed has all the valid claims, and held those that are served.
	claimed, held territory
	table         *Table
}

// NewSet returns a set with no routes.
func NewSet() *Set {
	return &Set{claims: map[types.NamespacedName]*Claim{}, claimed: territory{}, held: territory{}, table: &Table{}}
}

// Table returns the routes that are served. Later changes leave it as it is.
func (s *Set) Table() *Table { return s.table }

// Claims returns one for each route, in no order.
func (s *Set) Claims() iter.Seq[*Claim] { return maps.Values(s.claims) }

// Apply adds or replaces routes by name, and removes those that are nil. It
// returns the claims whose outcome may be new.
func (s *Set) Apply(changes map[types.NamespacedName]*Route) (judged []*Claim) {
	if len(changes) == 0 {
		return nil
	}
	s.table = s.table.successor()

	// All removals come first, so that no claim which is gone gets on the docket.
	var vacated, changed []*Claim
	for name := range changes {
		old := s.claims[name]
		delete(s.claims, name)
		if old == nil {
			continue
		}
		s.table.setRefusal(old.Route, nil)
		s.table.capitals.remove(s.table.version, old.Route)
		if !old.Valid() {
			continue
		}
		s.claimed.remove(old)
		s.table.revise(old.Route, absent)
		changed = append(changed, old)
		if old.served {
			s.held.remove(old)
			vacated = append(vacated, old)
		}
	}
	// If no claim is left from before, all will be on the docket from the start.
	allNew := len(s.claims) == 0
	var pending docket
	for _, old := range vacated {
		s.reopen(&pending, old)
	}
	for name, route := range changes {
		if route == nil {
			continue
		}
		claim := newClaim(route)
		s.claims[name] = claim
		if route.hasCapitals() {
			s.table.capitals.add(s.table.version, outline(route))
		}
		if !route.Valid() {
			judged = append(judged, claim)
			continue
		}
		s.claimed.add(claim)
		s.table.revise(route, refused)
		pending.add(claim)
		changed = append(changed, claim)
	}
	for _, claim := range changed {
		s.reopenClosed(&pending, claim)
	}

	// A claim can be obstructed only by earlier ones, so in this order each is judged once.
	for len(pending) > 0 {
		claim := pending.takeFirst()
		judged = append(judged, claim)
		claim.Refusal, claim.Shadowed = s.judge(claim)
		if s.enact(claim) && !allNew {
			s.reopen(&pending, claim)
		}
	}
	for _, claim := range judged {
		s.table.setRefusal(claim.Route, claim.Refusal)
	}
	return judged
}

// enact starts or stops serving a claim that has been judged, and reports whether it had to.
func (s *Set) enact(c *Claim) bool {
	if c.served == (c.Refusal == nil) {
		return false
	}
	c.served = !c.served
	if c.served {
		s.held.add(c)
		s.table.revise(c.Route, served)
	} else {
		s.held.remove(c)
		s.table.revise(c.Route, refused)
	}
	return true
}

// reopen adds the claims whose outcome depends on whether c is served.
func (s *Set) reopen(pending *docket, c *Claim) {
	s.claimed.dependents(c, func(other *Claim) {
		if c.obstructs(other) || c.shadows(other) {
			pending.add(other)
		}
	})
}

// reopenClosed adds the served claims for which ClosedBy depends on c.
func (s *Set) reopenClosed(pending *docket, c *Claim) {
	if c.Spec.Auth == nil {
		return
	}
	s.held.rivals(c, func(other *Claim) {
		if c.closes(other) {
			pending.add(other)
		}
	})
}

// ClosedBy returns the oldest route that has lost a conflict to c and keeps c's requests out, or nil.
func (s *Set) ClosedBy(c *Claim) (loser *Claim) {
	if len(s.table.unserved[c.Namespace].routes) == 0 {
		return nil
	}
	s.claimed.rivals(c, func(other *Claim) {
		if other.closes(c) && (loser == nil || byAge(other.Route, loser.Route) < 0) {
			loser = other
		}
	})
	return loser
}

// judge names a duplicate if there is one, as that says more than a trespass.
func (s *Set) judge(c *Claim) (refusal *Refusal, shadowed bool) {
	var duplicate *Claim
	obstructed := false
	s.held.rivals(c, func(rival *Claim) {
		shadowed = shadowed || rival.shadows(c)
		if obstructed && !rival.duplicates(c) || !rival.obstructs(c) {
			return
		}
		obstructed = true
		if rival.duplicates(c) && (duplicate == nil || byRight(rival, duplicate) < 0) {
			duplicate = rival
		}
	})
	switch {
	case duplicate != nil:
		return conflict(c, duplicate), false
	case obstructed:
		return trespass(c), false
	default:
		return nil, shadowed
	}
}

// A docket holds the claims that wait to be judged, once each, in the order of byRight.
type docket []*Claim

func (d *docket) add(c *Claim) {
	if at, found := slices.BinarySearchFunc(*d, c, byRight); !found {
		*d = slices.Insert(*d, at, c)
	}
}

func (d *docket) takeFirst() *Claim {
	first := (*d)[0]
	*d = (*d)[1:]
	return first
}
