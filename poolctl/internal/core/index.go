package core

import "iter"

// A podIndex sorts a pool's unclaimed pods as they change, so that planning the
// pool takes no longer when it has more of them.
type podIndex struct {
	// spares can be claimed. The failed cannot, and have a Problem that says why.
	spares, failed podsByKind
	// unclaimed includes both of those, and unreachable the ones that are Ready but out of reach.
	unclaimed, unreachable map[*pod]bool
	// stranded are on nodes that have failed, and swept were until they were deleted.
	stranded, swept map[*pod]bool
}

func newPodIndex() podIndex {
	return podIndex{newPodsByKind(), newPodsByKind(), map[*pod]bool{}, map[*pod]bool{}, map[*pod]bool{}, map[*pod]bool{}}
}

// reindex must follow every change to a pod, before its pool is planned.
func (c *Core) reindex(p *pod) {
	s := &p.pool.index
	s.remove(p)
	kind := podKind{p.Template, p.node}
	if p.claimable() {
		s.spares.add(p, kind)
	}
	if p.stranded() && p.state == deleting {
		s.swept[p] = true
	}
	if p.function != nil || p.relabelled() || p.Finished || p.state == deleting {
		return
	}
	s.unclaimed[p] = true
	if p.stranded() {
		s.stranded[p] = true
		return
	}
	if p.Ready && p.link.blocked {
		s.unreachable[p] = true
	}
	if p.Problem != nil && !p.claimable() {
		s.failed.add(p, kind)
	}
}

func (s *podIndex) remove(p *pod) {
	s.spares.remove(p)
	s.failed.remove(p)
	delete(s.unclaimed, p)
	delete(s.unreachable, p)
	delete(s.stranded, p)
	delete(s.swept, p)
}

// A podKind is all that a choice between pods depends on, apart from their age.
type podKind struct {
	template string
	node     *node
}

// A podsByKind holds pods of far fewer kinds than there are pods.
type podsByKind struct {
	kinds  map[*pod]podKind
	byKind map[podKind]*indexedHeap[*pod]
}

func newPodsByKind() podsByKind {
	return podsByKind{map[*pod]podKind{}, map[podKind]*indexedHeap[*pod]{}}
}

func (s podsByKind) len() int { return len(s.kinds) }

func (s podsByKind) add(p *pod, kind podKind) {
	if s.byKind[kind] == nil {
		s.byKind[kind] = newIndexedHeap(olderFirst)
	}
	s.kinds[p] = kind
	s.byKind[kind].add(p)
}

func (s podsByKind) remove(p *pod) {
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
func (s podsByKind) oldest() iter.Seq[*pod] {
	return func(yield func(*pod) bool) {
		for _, pods := range s.byKind {
			if !yield(pods.first()) {
				return
			}
		}
	}
}
