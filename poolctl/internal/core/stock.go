package core

import "iter"

// A stock sorts a pool's unclaimed pods as they change, so that planning the
// pool takes no longer when it has more of them.
type stock struct {
	// spares can be claimed. The troubled cannot, and have a Problem that says why.
	spares, troubled shelf
	// unclaimed includes both of those, and cutOff the ones that are Ready but out of reach.
	unclaimed, cutOff map[*pod]bool
}

func newStock() stock {
	return stock{newShelf(), newShelf(), map[*pod]bool{}, map[*pod]bool{}}
}

// restock must follow every change to a pod, before its pool is planned.
func (c *Core) restock(p *pod) {
	s := &p.pool.stock
	s.remove(p)
	kind := podKind{p.Template, c.cordoned[p.Node]}
	if p.claimable() {
		s.spares.add(p, kind)
	}
	if p.function != nil || p.Relabelled || p.Finished || p.state == deleted {
		return
	}
	s.unclaimed[p] = true
	if p.Ready && p.lost {
		s.cutOff[p] = true
	}
	if p.Problem != nil && !p.claimable() {
		s.troubled.add(p, kind)
	}
}

func (s *stock) remove(p *pod) {
	s.spares.remove(p)
	s.troubled.remove(p)
	delete(s.unclaimed, p)
	delete(s.cutOff, p)
}

// A podKind is all that a choice between pods depends on, apart from their age.
type podKind struct {
	template string
	cordoned bool
}

// A shelf holds pods of a few kinds.
type shelf struct {
	kinds  map[*pod]podKind
	byKind map[podKind]*ranking[*pod]
}

func newShelf() shelf { return shelf{map[*pod]podKind{}, map[podKind]*ranking[*pod]{}} }

func (s shelf) len() int { return len(s.kinds) }

func (s shelf) add(p *pod, kind podKind) {
	if s.byKind[kind] == nil {
		s.byKind[kind] = newRanking(olderFirst)
	}
	s.kinds[p] = kind
	s.byKind[kind].add(p)
}

func (s shelf) remove(p *pod) {
	kind, ok := s.kinds[p]
	if !ok {
		return
	}
	delete(s.kinds, p)
	s.byKind[kind].remove(p)
	if s.byKind[kind].Len() == 0 {
		delete(s.byKind, kind)
	}
}

// oldest yields the oldest pod of each kind, in no order.
func (s shelf) oldest() iter.Seq[*pod] {
	return func(yield func(*pod) bool) {
		for _, pods := range s.byKind {
			if !yield(pods.first()) {
				return
			}
		}
	}
}
