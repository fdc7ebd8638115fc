// Package routes matches requests to Routes, and settles conflicts between them.
package routes

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/routepath"
	"simmer.dev/simmer/router/internal/guard"
)

// A Route is a Route resource with its path parsed.
type Route struct {
	*v1alpha1.Route
	// Guard is nil if the route has none.
	Guard *guard.Guard

	pattern routepath.Pattern
	invalid error
	// since is when it came to hold its address, if it does.
	since time.Time
}

// Compile parses a Route, which must not be modified afterwards.
func Compile(route *v1alpha1.Route) *Route {
	pattern, errs := routepath.Compile(&route.Spec)
	return &Route{Route: route, pattern: pattern, invalid: errs.ToAggregate(), since: heldSince(route)}
}

// Valid reports whether the route's spec can be served.
func (r *Route) Valid() bool { return r.invalid == nil }

// byAge orders routes from the oldest. No two that exist at once are equal.
func byAge(a, b *Route) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

func (r *Route) allows(method string) bool {
	return len(r.Spec.Methods) == 0 || slices.Contains(r.Spec.Methods, method)
}

// A scope is the routes that share a tree of paths: those of one host, those with
// none, or one namespace's internal ones.
type scope struct {
	host, internalTo string
}

var hostless scope

func (r *Route) scope() scope {
	if r.Spec.Internal {
		return scope{internalTo: r.Namespace}
	}
	return scope{host: strings.ToLower(r.Spec.Host)}
}
