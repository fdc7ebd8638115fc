package routes

import (
	"slices"
	"strings"

	"simmer.dev/simmer/internal/spec/routepath"
)

// A search walks a tree by the shape of a path, and tries expressions only on reaching
// a route that could take the request. So one namespace's expressions seldom run for
// another's requests, and the work of each can be charged to its author.
type search struct {
	method   string
	segments []string
	// before, if set, makes it a search for a route that precedes all of these.
	before []*Route
	steps  stepBudget

	// captures has the parameters on the way to the current node. If mismatch is above
	// zero, the first so many are known not to match.
	captures []capture
	mismatch int
	joined   string // all the segments, once a route needs them
	// owner is the namespace of a route that matches the path. No other's in the tree can.
	owner string

	allow []string
	// undecided has the routes whose namespace had no steps left to try them.
	undecided []*Route
	// The best so far, and how many segments it takes.
	route  *Route
	values []string
	depth  int
}

// A capture is a segment with parameters, and the text that it must match.
type capture struct {
	segment *routepath.Segment
	text    string
	// values is nil until it has matched.
	values []string
}

func (s *search) run(root *node) {
	s.owner = ""
	s.walk(root, 0)
	if s.owner != "" {
		s.undecided = slices.DeleteFunc(s.undecided, func(route *Route) bool { return route.Namespace != s.owner })
	}
}

// walk reports whether it has found an exact route, which nothing later can better.
func (s *search) walk(n *node, depth int) bool {
	if s.route == nil || depth > s.depth {
		s.try(n.prefix, depth)
	}
	if depth == len(s.segments) {
		return s.try(n.exact, depth)
	}
	if child := n.literals[s.segments[depth]]; child != nil && s.walk(child, depth+1) {
		return true
	}
	for _, child := range n.patterns {
		if s.with(child.segment, s.segments[depth], func() bool { return s.walk(child, depth+1) }) {
			return true
		}
	}
	// An expression at the end of a path may take all the rest, as in /files/{name:.+}.
	for _, child := range n.patterns {
		if len(child.exact) == 0 || !child.segment.Expr.TakesSlash || depth == len(s.segments)-1 {
			continue
		}
		if s.with(child.segment, s.rest(depth), func() bool { return s.try(child.exact, len(s.segments)) }) {
			return true
		}
	}
	return false
}

// with runs next with one more capture.
func (s *search) with(segment *routepath.Segment, text string, next func() bool) bool {
	if s.mismatch > 0 {
		return false
	}
	s.captures = append(s.captures, capture{segment: segment, text: text})
	found := next()
	s.captures = s.captures[:len(s.captures)-1]
	if s.mismatch > len(s.captures) {
		s.mismatch = 0
	}
	return found
}

// rest returns the segments from depth on, as one text.
func (s *search) rest(depth int) string {
	if s.joined == "" {
		s.joined = strings.Join(s.segments, "/")
	}
	return s.joined[joinedLength(s.segments[:depth]):]
}

// joinedLength is the length of segments with a slash for each.
func joinedLength(segments []string) int {
	length := len(segments)
	for _, segment := range segments {
		length += len(segment)
	}
	return length
}

// try takes routes for the same paths, which are all one namespace's.
func (s *search) try(routes []*Route, depth int) bool {
	switch {
	case len(routes) == 0, s.owner != "" && s.owner != routes[0].Namespace:
		return false
	case s.before != nil && !slices.ContainsFunc(routes, s.wants):
		return false
	case !s.matchCaptures(routes):
		return false
	}
	s.owner = routes[0].Namespace
	for _, route := range routes {
		if s.wants(route) {
			s.route, s.depth, s.values = route, depth, nil
			for _, c := range s.captures {
				s.values = append(s.values, c.values...)
			}
			return true
		}
		s.allow = append(s.allow, route.Spec.Methods...)
	}
	return false
}

// matchCaptures reports whether all the parameters on the way to routes are known to match.
func (s *search) matchCaptures(routes []*Route) bool {
	if s.mismatch > 0 {
		return false
	}
	for i := range s.captures {
		c := &s.captures[i]
		if c.values != nil {
			continue
		}
		if !c.segment.Wildcard && !s.steps.spend(routes[0].Namespace, c.segment.Expr.Steps(len(c.text))) {
			s.undecided = append(s.undecided, routes...)
			return false
		}
		values, ok := c.segment.Capture(nil, c.text)
		if !ok {
			s.mismatch = i + 1
			return false
		}
		c.values = values
	}
	return true
}

// A stepBudget counts the steps that each namespace's expressions take on one request.
type stepBudget struct {
	limit int
	spent map[string]int
}

func (b *stepBudget) spend(namespace string, steps int) bool {
	total := b.spent[namespace] + steps
	if total > b.limit {
		return false
	}
	if b.spent == nil {
		b.spent = map[string]int{}
	}
	b.spent[namespace] = total
	return true
}
