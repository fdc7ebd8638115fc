package routes

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
)

// The steps that one namespace's expressions may take on one request: at first, and once it is resumed.
const (
	quickSteps        = 10_000 // +limit=regexp-unqueued-request-steps
	quickStepsPerByte = 16
	maxSteps          = 4_000_000 // +limit=regexp-request-steps
)

// A Match is the route for a request.
type Match struct {
	// Route is nil if there is none.
	Route *Route
	// Allow lists, if Route is nil, the methods for which there would be one.
	Allow []string
	// Path is the escaped path that the function sees.
	Path string
	// Prefix is the part of the request's path that a route's prefix matched.
	Prefix string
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
	return query{t, own, method, path}.findQuick()
}

// MatchInternal is Match for internal routes, whose paths follow /NAMESPACE.
func (t *Table) MatchInternal(method, path string) Match {
	namespace, rest, _ := strings.Cut(path[1:], "/")
	if namespace == "" {
		return Match{}
	}
	return query{t, scope{internalTo: namespace}, method, "/" + rest}.findQuick()
}

// Resume goes on with a match that is Undecided, with a higher limit on steps. Such matches run one at a time
// in each namespace, so that they use at most one core. The result may still be Undecided.
func (m Match) Resume(ctx context.Context) Match {
	_ = m.Undecided.runSlowMatch(ctx, func() { m = m.query.find(maxSteps) }) // If ctx ends, m stays Undecided.
	return m
}

// runSlowMatch runs work once no other slow match of r's namespace is running, unless ctx ends first.
func (r *Route) runSlowMatch(ctx context.Context, work func()) error {
	if r.slowMatches != nil {
		select {
		case r.slowMatches <- struct{}{}:
			defer func() { <-r.slowMatches }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	work()
	return nil
}

// A query is a request, and where to search for it.
type query struct {
	table        *Table
	scope        scope
	method, path string
}

// trees returns those to search, in order. Either may be nil.
func (q *query) trees() [2]*node {
	if q.scope.internalTo != "" {
		return [2]*node{q.table.trees[q.scope]}
	}
	return [2]*node{q.table.trees[q.scope], q.table.trees[hostless]}
}

// unescape returns raw, the segments of q's path, unescaped.
func (q *query) unescape(raw []string) []string {
	if !strings.Contains(q.path, "%") {
		return raw
	}
	segments := make([]string, len(raw))
	for i, segment := range raw {
		// net/http has refused any request with a bad escape.
		segments[i], _ = url.PathUnescape(segment)
	}
	return segments
}

func (q query) findQuick() Match { return q.find(quickSteps + quickStepsPerByte*len(q.path)) }

// find lets each namespace's expressions take so many steps.
func (q query) find(limit int) Match {
	raw := strings.Split(q.path[1:], "/")
	s := search{method: q.method, segments: q.unescape(raw), steps: stepBudget{limit: limit}}
	trees := q.trees()
	for _, root := range trees {
		if root == nil || s.route != nil {
			continue
		}
		s.run(root)
		if s.searchOlderHostless(trees[1]) {
			s = search{method: q.method, segments: s.segments, steps: s.steps}
		}
		if len(s.undecided) > 0 {
			// To pass over a route would hand its requests to a wider one, which may have no guard.
			return Match{Undecided: s.undecided[0], query: q}
		}
	}
	if s.route == nil {
		slices.Sort(s.allow)
		return Match{Allow: slices.Compact(s.allow), query: q}
	}

	match := Match{Route: s.route, Path: q.path, query: q}
	if s.route.Spec.Prefix != "" {
		match.Prefix = strings.TrimRight(q.path[:joinedLength(raw[:s.depth])], "/")
	}
	if !s.route.Spec.KeepPrefix {
		// Not a copy, since a call may hold the matches of many long paths.
		match.Path = cmp.Or(q.path[joinedLength(raw[:s.depth]):], "/")
	}
	for i, name := range s.route.pattern.Params {
		match.Params = append(match.Params, Param{name, s.values[i]})
	}
	return match
}
