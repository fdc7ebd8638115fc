package routes

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// The steps that one namespace's expressions may take on one request: at first, and once it is resumed.
const (
	quickSteps, quickStepsPerByte = 10_000, 16
	maxSteps                      = 4_000_000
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
	// Undecided, if it is not nil, is a route that may be the one, but whose expressions
	// would take too long to tell. No other field is then set.
	Undecided *Route

	query query
}

// A Param is one of a route's parameters, with its value unescaped.
type Param struct {
	Name, Value string
}

// Match finds the route for a request. host has no port, and path is escaped
// and starts with a slash. Routes with a host come first; then exact paths, then
// the longest prefix; and at each segment a literal, an expression, a lone {name}.
func (t *Table) Match(host, method, path string) Match {
	own := scope{host: strings.ToLower(strings.TrimSuffix(host, "."))}
	return query{method, path, [2]*node{t.trees[own], t.trees[hostless]}}.findQuickly()
}

// MatchInternal is Match for internal routes, whose paths follow /NAMESPACE.
func (t *Table) MatchInternal(method, path string) Match {
	namespace, rest, _ := strings.Cut(path[1:], "/")
	if namespace == "" {
		return Match{}
	}
	return query{method, "/" + rest, [2]*node{t.trees[scope{internalTo: namespace}]}}.findQuickly()
}

// Resume goes on with a match that is Undecided, with a larger allowance. Such matches take turns
// by namespace, so that one namespace's use at most one core. The result may still be Undecided.
func (m Match) Resume(ctx context.Context) Match {
	if turn := m.Undecided.turn; turn != nil {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return m
		}
	}
	return m.query.find(maxSteps)
}

// A query is a request, and the trees to search for it in order. Either may be nil.
type query struct {
	method, path string
	trees        [2]*node
}

func (q query) findQuickly() Match { return q.find(quickSteps + quickStepsPerByte*len(q.path)) }

// find lets each namespace's expressions take so many steps.
func (q query) find(allowance int) Match {
	raw := strings.Split(q.path[1:], "/")
	s := search{method: q.method, segments: raw, meter: meter{allowance: allowance}}
	if strings.Contains(q.path, "%") {
		s.segments = make([]string, len(raw))
		for i, segment := range raw {
			// net/http has refused any request with a bad escape.
			s.segments[i], _ = url.PathUnescape(segment)
		}
	}
	for _, root := range q.trees {
		if root == nil || s.route != nil {
			continue
		}
		s.run(root)
		if s.preceded(q.trees[1]) {
			s = search{method: q.method, segments: s.segments, meter: s.meter}
		}
		if len(s.undecided) > 0 {
			// To pass over a route would hand its requests to a wider one, which may have no guard.
			return Match{Undecided: s.undecided[0], query: q}
		}
	}
	if s.route == nil {
		slices.Sort(s.allow)
		return Match{Allow: slices.Compact(s.allow)}
	}

	match := Match{Route: s.route, Path: "/" + strings.Join(raw[s.depth:], "/")}
	if s.route.Spec.KeepPrefix {
		match.Path = q.path
	}
	for i, name := range s.route.pattern.Params {
		match.Params = append(match.Params, Param{name, s.values[i]})
	}
	return match
}
