package routes

import (
	"net/url"
	"slices"
	"strings"
)

// A Match is the route for a request.
type Match struct {
	// Route is nil if there is none.
	Route *Route
	// Allow lists, if Route is nil, the methods for which there would be one.
	Allow []string
	// Path is the escaped path that the function sees.
	Path   string
	Params []Param
}

// A Param is one of a route's parameters, with its value unescaped.
type Param struct {
	Name, Value string
}

// Match finds the route for a request. host has no port, and path is escaped
// and starts with a slash. Routes with a host come first; then exact paths, then
// the longest prefix; and at each segment a literal, an expression, a lone {name}.
func (t *Table) Match(host, method, path string) Match {
	return find(method, path, t.trees[scope{host: strings.ToLower(strings.TrimSuffix(host, "."))}], t.trees[hostless])
}

// MatchInternal is Match for internal routes, whose paths follow /NAMESPACE.
func (t *Table) MatchInternal(method, path string) Match {
	namespace, rest, _ := strings.Cut(path[1:], "/")
	if namespace == "" {
		return Match{}
	}
	return find(method, "/"+rest, t.trees[scope{internalTo: namespace}])
}

// find searches trees, which may be nil, until one has a route.
func find(method, path string, trees ...*node) Match {
	raw := strings.Split(path[1:], "/")
	s := search{method: method, segments: raw}
	if strings.Contains(path, "%") {
		s.segments = make([]string, len(raw))
		for i, segment := range raw {
			// net/http has refused any request with a bad escape.
			s.segments[i], _ = url.PathUnescape(segment)
		}
	}
	for _, root := range trees {
		if root != nil && s.route == nil {
			s.walk(root, 0, nil)
			if s.preceded(trees[len(trees)-1]) {
				s = search{method: method, segments: s.segments}
			}
		}
	}
	if s.route == nil {
		slices.Sort(s.allow)
		return Match{Allow: slices.Compact(s.allow)}
	}

	match := Match{Route: s.route, Path: "/" + strings.Join(raw[s.depth:], "/")}
	if s.route.Spec.KeepPrefix {
		match.Path = path
	}
	for i, name := range s.route.pattern.Params {
		match.Params = append(match.Params, Param{name, s.values[i]})
	}
	return match
}

type search struct {
	method   string
	segments []string
	allow    []string
	// before, if set, makes it a search for the routes that precede that one.
	before *Route

	// The best so far, and how many segments it takes.
	route  *Route
	values []string
	depth  int
}

// walk reports whether it has found an exact route, which nothing later can better.
func (s *search) walk(n *node, depth int, values []string) bool {
	if s.route == nil || depth > s.depth {
		s.try(n.prefix, depth, values)
	}
	if depth == len(s.segments) {
		return s.try(n.exact, depth, values)
	}
	if child := n.literals[s.segments[depth]]; child != nil && s.walk(child, depth+1, values) {
		return true
	}
	for _, child := range n.patterns {
		if captured, ok := child.segment.Capture(values, s.segments[depth]); ok && s.walk(child, depth+1, captured) {
			return true
		}
	}
	// An expression at the end of a path may take all the rest, as in /files/{name:.+}.
	for _, child := range n.patterns {
		if len(child.exact) == 0 || child.segment.Wildcard || depth == len(s.segments)-1 {
			continue
		}
		if captured, ok := child.segment.Capture(values, strings.Join(s.segments[depth:], "/")); ok &&
			s.try(child.exact, len(s.segments), captured) {
			return true
		}
	}
	return false
}

func (s *search) try(routes []*Route, depth int, values []string) bool {
	for _, route := range routes {
		if s.wants(route) {
			s.route, s.depth, s.values = route, depth, slices.Clone(values)
			return true
		}
		s.allow = append(s.allow, route.Spec.Methods...)
	}
	return false
}
