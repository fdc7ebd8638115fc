package routes

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// A Set decides which routes are served. The outcome depends only on the routes
// that it has, so all routers agree, whatever order their changes came in. A
// change evaluates only the routes that it bears on. A Set is for one goroutine.
type Set struct {
	entries map[types.NamespacedName]*Entry
	// valid has all the valid entries, and served those that are in the table.
	valid, served pathIndex
	table         *Table
}

// NewSet returns a set with no routes.
func NewSet() *Set {
	return &Set{entries: map[types.NamespacedName]*Entry{}, valid: pathIndex{}, served: pathIndex{}, table: &Table{}}
}

// Table returns the routes that are served. Later changes leave it as it is.
func (s *Set) Table() *Table { return s.table }

// Entries returns one for each route, in no order.
func (s *Set) Entries() iter.Seq[*Entry] { return maps.Values(s.entries) }

// Apply adds or replaces routes by name, and removes those that are nil. It
// returns the entries whose outcome may be new.
func (s *Set) Apply(changes map[types.NamespacedName]*Route) (evaluated []*Entry) {
	if len(changes) == 0 {
		return nil
	}
	s.table = s.table.nextVersion()

	// All removals come first, so that no entry which is gone is queued.
	var removed, changed []*Entry
	for name := range changes {
		old := s.entries[name]
		delete(s.entries, name)
		if old == nil {
			continue
		}
		s.table.setRefusal(old.Route, nil)
		s.table.countGuard(old.Route, -1)
		s.table.mixedCase.remove(s.table.version, old.Route)
		if !old.Valid() {
			continue
		}
		s.valid.remove(old)
		s.table.update(old.Route, absent)
		changed = append(changed, old)
		if old.served {
			s.served.remove(old)
			removed = append(removed, old)
		}
	}
	// If no entry is left from before, all will be queued from the start.
	allNew := len(s.entries) == 0
	var pending entryQueue
	for _, old := range removed {
		s.enqueueDependents(&pending, old)
	}
	for name, route := range changes {
		if route == nil {
			continue
		}
		entry := newEntry(route)
		s.entries[name] = entry
		s.table.countGuard(route, 1)
		if route.guardsMixedCase() {
			s.table.mixedCase.add(s.table.version, outline(route))
		}
		if !route.Valid() {
			evaluated = append(evaluated, entry)
			continue
		}
		s.valid.add(entry)
		s.table.update(route, refused)
		pending.add(entry)
		changed = append(changed, entry)
	}
	for _, entry := range changed {
		s.enqueueOpenDuplicates(&pending, entry)
	}

	// An entry can be blocked only by earlier ones, so in this order each is evaluated once.
	for len(pending) > 0 {
		entry := pending.pop()
		evaluated = append(evaluated, entry)
		entry.Refusal, entry.Shadowed = s.evaluate(entry)
		if s.apply(entry) && !allNew {
			s.enqueueDependents(&pending, entry)
		}
	}
	for _, entry := range evaluated {
		s.table.setRefusal(entry.Route, entry.Refusal)
	}
	return evaluated
}

// apply starts or stops serving an entry that has been evaluated, and reports whether it had to.
func (s *Set) apply(e *Entry) bool {
	if e.served == (e.Refusal == nil) {
		return false
	}
	e.served = !e.served
	if e.served {
		s.served.add(e)
		s.table.update(e.Route, served)
	} else {
		s.served.remove(e)
		s.table.update(e.Route, refused)
	}
	return true
}

// enqueueDependents adds the entries whose outcome depends on whether e is served.
func (s *Set) enqueueDependents(pending *entryQueue, e *Entry) {
	s.valid.visitDependents(e, func(other *Entry) {
		if e.blocks(other) || e.shadows(other) {
			pending.add(other)
		}
	})
}

// enqueueOpenDuplicates adds the served entries for which DuplicateWithAuth depends on e.
func (s *Set) enqueueOpenDuplicates(pending *entryQueue, e *Entry) {
	if e.Spec.Auth == nil {
		return
	}
	s.served.visitBlockers(e, func(other *Entry) {
		if e.authBypassedBy(other) {
			pending.add(other)
		}
	})
}

// DuplicateWithAuth returns the oldest route that has lost a conflict to e and keeps e's requests out, or nil.
func (s *Set) DuplicateWithAuth(e *Entry) (loser *Entry) {
	if len(s.table.unserved[e.Namespace].routes) == 0 {
		return nil
	}
	s.valid.visitBlockers(e, func(other *Entry) {
		if other.authBypassedBy(e) && (loser == nil || byAge(other.Route, loser.Route) < 0) {
			loser = other
		}
	})
	return loser
}

// evaluate names a duplicate if there is one, as that says more than an overlap.
func (s *Set) evaluate(e *Entry) (refusal *Refusal, shadowed bool) {
	var duplicate *Entry
	blocked := false
	s.served.visitBlockers(e, func(other *Entry) {
		shadowed = shadowed || other.shadows(e)
		if blocked && !other.duplicates(e) || !other.blocks(e) {
			return
		}
		blocked = true
		if other.duplicates(e) && (duplicate == nil || byRank(other, duplicate) < 0) {
			duplicate = other
		}
	})
	switch {
	case duplicate != nil:
		return duplicateRefusal(e, duplicate), false
	case blocked:
		return overlapRefusal(e), false
	default:
		return nil, shadowed
	}
}

// An entryQueue holds the entries that wait to be evaluated, once each, in the order of byRank.
type entryQueue []*Entry

func (q *entryQueue) add(e *Entry) {
	if at, found := slices.BinarySearchFunc(*q, e, byRank); !found {
		*q = slices.Insert(*q, at, e)
	}
}

func (q *entryQueue) pop() *Entry {
	first := (*q)[0]
	*q = (*q)[1:]
	return first
}
