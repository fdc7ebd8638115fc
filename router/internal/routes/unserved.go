package routes

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/router/internal/guard"
)

// An Unserved is a route that has a guard and takes no request. It is in no tree, so it costs
// little and holds no address. Only requests that go to its own namespace are compared with it.
type Unserved struct {
	outlined
	Reason api.Reason

	// host is empty if it may be any.
	host string
}

var unknown = &Refusal{Reason: api.ReasonOverBudget}

// Unknown returns a route that stands for guarded ones of its namespace that the router has no room to know.
func Unknown(standIn *v1alpha1.Route) *Route { return &Route{Route: standIn, rejection: unknown} }

// IsUnknown reports whether r was made by Unknown.
func (r *Route) IsUnknown() bool { return r.rejection == unknown }

// setRefusal records why a route is not served, or forgets it if refusal is nil.
func (t *Table) setRefusal(route *Route, refusal *Refusal) {
	if !guard.Needed(&route.Spec) && !route.IsUnknown() {
		return
	}
	if refusal == nil {
		t.unserved.remove(t.version, route)
	} else {
		t.unserved.add(t.version, newUnserved(route, refusal.Reason))
	}
}

func newUnserved(route *Route, reason api.Reason) *Unserved {
	u := &Unserved{outlined: outline(route), Reason: reason}
	if host := route.scope().host; host != "" && len(validation.IsDNS1123Subdomain(host)) == 0 {
		u.host = host
	}
	return u
}

// HasUnknown reports whether a namespace has a route that was made by Unknown.
func (t *Table) HasUnknown(namespace string) bool {
	// It has no time of creation, so it is the oldest.
	routes := t.unserved[namespace].routes
	return len(routes) > 0 && routes[0].IsUnknown()
}

// HasUnserved reports whether the namespace of m's route has any Unserved.
func (m *Match) HasUnserved() bool { return len(m.query.table.unserved[m.Route.Namespace].routes) > 0 }

// Bypassed returns a route of matched's namespace that might have got m's request if it were served, and for
// which filter is true, or nil. If there are many it counts as a slow match, in which filter must not Resume.
func (m *Match) Bypassed(ctx context.Context, matched *Route, filter func(*Unserved) bool) (bypassed *Unserved, err error) {
	q := &m.query
	if q.table == nil {
		return nil, nil
	}
	segments := q.unescape(strings.Split(q.path[1:], "/"))
	err = q.table.unserved.scan(ctx, matched, func(u *Unserved) bool {
		if u.IsUnknown() || u.mayMatch(q, segments) && u.mayPrecede(m.Route, len(segments)) && !u.lostTo(matched) && filter(u) {
			bypassed = u
		}
		return bypassed == nil
	})
	return bypassed, err
}

func (u *Unserved) mayMatch(q *query, segments []string) bool {
	return u.outline.MayMatch(segments) && u.Spec.Internal == (q.scope.internalTo != "") && (u.host == "" || u.host == q.scope.host) &&
		(len(u.Spec.Methods) == 0 || slices.ContainsFunc(u.Spec.Methods, func(method string) bool { return strings.EqualFold(method, q.method) }))
}

// mayPrecede takes the route that has matched, which may be nil.
func (u *Unserved) mayPrecede(other *Route, segments int) bool {
	switch {
	case other == nil || other.Namespace != u.Namespace:
		return true
	case (u.Spec.Host == "") != (other.Spec.Host == ""):
		return u.Spec.Host != ""
	default:
		return u.outline.MayPrecede(&other.Spec, other.pattern, segments)
	}
}

// lostTo reports whether other holds the very paths that u has asked for, and keeps their requests, since
// a duplicate that was applied by mistake must not stop it. Only the lack of any auth is worse than that.
func (u *Unserved) lostTo(other *Route) bool {
	return u.Reason == api.ReasonRouteConflict && (u.Spec.Auth == nil || other.Spec.Auth != nil) && u.pathKey() == other.pathKey()
}

// Covers is like that of a valid route.
func (u *Unserved) Covers(other *Route) bool {
	return u.outline.Covers(other.pattern.Extent(&other.Spec))
}

// GuardedBy reports whether other has each of u's guards. Another auth will not do, as it may admit others.
func (u *Unserved) GuardedBy(other *Route) bool {
	own, theirs := &u.Spec, &other.Spec
	// An internal route with no auth admits only its namespace.
	return (own.Auth == nil && !own.Internal || reflect.DeepEqual(own.Auth, theirs.Auth)) &&
		(own.CORS == nil || reflect.DeepEqual(own.CORS, theirs.CORS)) &&
		(own.RateLimit == nil || reflect.DeepEqual(own.RateLimit, theirs.RateLimit))
}
