package routes

import (
	"maps"
	"slices"

	"simmer.dev/simmer/internal/spec/routepath"
)

// A Table is an immutable set of routes that do not conflict. It shares with the
// table before it every node that no change has touched.
type Table struct {
	trees    map[scope]*node
	unserved outlines[*Unserved]
	// mixedCase has every route for which guardsMixedCase holds.
	mixedCase outlines[outlined]
	guarded   map[string]guardCounts // by namespace
	version   int
}

// A node is a position in a tree of path segments.
type node struct {
	segment  *routepath.Segment // nil for a literal
	literals map[string]*node
	// patterns has the children with parameters, in the order of byMatchOrder.
	patterns      []*node
	exact, prefix []*Route

	// version is that of the table which made the node, and alone may modify it.
	version int
	// members has every valid route that ends here or below, from the oldest.
	// Matching never reads it, so a node's copy takes it over.
	members []*Route
}

// A presence is how much of a route a table has.
type presence int

const (
	absent presence = iota
	// refused is a route that takes no request. It still counts in byMatchOrder, so that
	// which of two patterns is tried first does not change with their status.
	refused
	served
)

// nextVersion returns a copy of t, which may be updated until it is first used.
func (t *Table) nextVersion() *Table {
	next := &Table{
		trees: map[scope]*node{}, unserved: outlines[*Unserved]{}, mixedCase: outlines[outlined]{}, guarded: map[string]guardCounts{},
		version: t.version + 1,
	}
	maps.Copy(next.guarded, t.guarded)
	maps.Copy(next.trees, t.trees)
	maps.Copy(next.unserved, t.unserved)
	maps.Copy(next.mixedCase, t.mixedCase)
	return next
}

func (t *Table) update(route *Route, as presence) {
	scope := route.scope()
	t.trees = withChild(t.trees, scope, t.updateNode(t.trees[scope], 0, route, as))
}

// updateNode returns what takes the place of n, which is at depth on route's way.
// Either is nil if it has no members.
func (t *Table) updateNode(n *node, depth int, route *Route, as presence) *node {
	n = t.mutable(n)
	n.members = withRoute(n.members, route, as != absent)
	if len(n.members) == 0 {
		return nil
	}
	switch rest := route.pattern.Segments[depth:]; {
	case len(rest) == 0 && route.Spec.Path != "":
		n.exact = withRoute(n.exact, route, as == served)
	case len(rest) == 0:
		n.prefix = withRoute(n.prefix, route, as == served)
	case rest[0].Expr == nil:
		n.literals = withChild(n.literals, rest[0].Text, t.updateNode(n.literals[rest[0].Text], depth+1, route, as))
	default:
		var child *node
		if at := slices.IndexFunc(n.patterns, func(p *node) bool { return p.segment.Text == rest[0].Text }); at >= 0 {
			child = n.patterns[at]
			n.patterns = slices.Delete(n.patterns, at, at+1)
		}
		child = t.updateNode(child, depth+1, route, as)
		if child != nil {
			child.segment = &child.members[0].pattern.Segments[depth]
			at, _ := slices.BinarySearchFunc(n.patterns, child, byMatchOrder)
			n.patterns = slices.Insert(n.patterns, at, child)
		}
	}
	return n
}

// mutable returns a node like n that t may modify.
func (t *Table) mutable(n *node) *node {
	switch {
	case n == nil:
		return &node{version: t.version}
	case n.version == t.version:
		return n
	default:
		return &node{
			segment: n.segment, literals: maps.Clone(n.literals), patterns: slices.Clone(n.patterns),
			exact: slices.Clone(n.exact), prefix: slices.Clone(n.prefix), version: t.version, members: n.members,
		}
	}
}

// byMatchOrder is the order in which patterns are tried: a lone {name} last, and the
// rest by their oldest route.
func byMatchOrder(a, b *node) int {
	switch {
	case a.segment.Wildcard:
		return 1
	case b.segment.Wildcard:
		return -1
	default:
		return byAge(a.members[0], b.members[0])
	}
}

// withRoute makes a list that is in the order of byAge have route, or lack it.
func withRoute(list []*Route, route *Route, wanted bool) []*Route {
	switch at, found := slices.BinarySearchFunc(list, route, byAge); {
	case found == wanted:
		return list
	case wanted:
		return slices.Insert(list, at, route)
	default:
		return slices.Delete(list, at, at+1)
	}
}

// withChild sets an entry of a map that may be nil, or deletes it if child is nil.
func withChild[K comparable, V any](children map[K]*V, key K, child *V) map[K]*V {
	switch {
	case child == nil:
		delete(children, key)
	case children == nil:
		children = map[K]*V{key: child}
	default:
		children[key] = child
	}
	return children
}
