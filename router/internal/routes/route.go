// Package routes matches requests to Routes, and settles conflicts between them.
package routes

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/router/internal/guard"
)

// maxMessageBytes bounds a refusal, of which poolctl keeps a copy for each router.
const maxMessageBytes = 2 << 10

// A Route is a Route resource with its path parsed.
type Route struct {
	*v1alpha1.Route
	// Guard is nil if the route has none.
	Guard *guard.Guard
	// Template is its path without expressions, and empty if it has a prefix.
	Template string

	pattern routepath.Pattern
	// rejection says why it cannot be served whatever other routes there are, or is nil.
	rejection *Refusal
	// slowMatches is a semaphore that admits one of its namespace's slow matches at a time. It may be nil.
	slowMatches chan struct{}
	// since is when it came to hold its address, if it does.
	since time.Time
}

// Compile parses a Route, which must not be modified afterwards.
func Compile(route *v1alpha1.Route) *Route {
	pattern, errs := routepath.Compile(&route.Spec)
	if len(errs) > 0 {
		return &Route{Route: route, rejection: &Refusal{api.ReasonInvalidRoute, clip.To(errs.ToAggregate().Error(), maxMessageBytes)}}
	}
	return &Route{Route: route, Template: routepath.Template(route.Spec.Path), pattern: pattern, since: heldSince(route)}
}

// Valid reports whether the route's spec can be served, and fits its namespace's budget.
func (r *Route) Valid() bool { return r.rejection == nil }

// Covers reports whether every path of other is sure to be one of r's. Both must be valid.
func (r *Route) Covers(other *Route) bool {
	return r.pattern.Extent(&r.Spec).Covers(other.pattern.Extent(&other.Spec))
}

// byAge orders routes from the oldest. No two that exist at once are equal.
func byAge(a, b *Route) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// SharesFunction reports whether both lead to some one function.
func (r *Route) SharesFunction(other *Route) bool {
	theirs := other.Spec.Functions()
	return r.Namespace == other.Namespace && slices.ContainsFunc(r.Spec.Functions(), func(name string) bool { return slices.Contains(theirs, name) })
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
