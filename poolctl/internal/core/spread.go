package core

import "cmp"

// A spread counts a function's instances by where they are.
type spread struct {
	nodes map[*node]int
	zones map[string]int
}

// A crowding is how many instances share a pod's node, and its zone.
type crowding struct{ node, zone int }

func (a crowding) compare(b crowding) int {
	return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.zone, b.zone))
}

func newSpread() spread { return spread{map[*node]int{}, map[string]int{}} }

// spreadOf leaves out the instances that one of r would replace.
func spreadOf(f *function, r *revision) spread {
	s := newSpread()
	for _, p := range f.instances {
		if p.holds(r) {
			s.add(p)
		}
	}
	return s
}

func (s spread) add(p *pod) {
	s.nodes[p.node]++
	s.zones[p.node.Zone]++
}

func (s spread) crowding(p *pod) crowding { return crowding{s.nodes[p.node], s.zones[p.node.Zone]} }
