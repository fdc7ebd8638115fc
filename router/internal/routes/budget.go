package routes

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

// What one namespace's Routes may take of a router.
const (
	maxRoutes  = 10_000   // +limit=namespace-served-routes
	maxBytes   = 64 << 20 // +limit=namespace-served-route-bytes
	maxIssuers = 100      // +limit=namespace-jwt-issuers
)

// What a route is charged, besides its texts and its expressions.
const (
	routeBytes, segmentBytes = 2 << 10, 384
	// invalidBytes stands for the work of finding out.
	invalidBytes = 64 << 10
	// A public route's expressions are tried on other namespaces' literals, which are
	// about this long. Each step of that counts as so many bytes.
	literalLength, stepBytes = 15, 8
)

var (
	tooMany = &Refusal{api.ReasonOverBudget, fmt.Sprintf(
		"this namespace has more than the limit of %d Routes, and the oldest are served; delete some", maxRoutes)}
	tooLarge = &Refusal{api.ReasonOverBudget, fmt.Sprintf(
		"the Routes of this namespace take more than %d MiB of a router, and the oldest are served; delete some, or simplify their expressions", maxBytes>>20)}
	tooManyIssuers = &Refusal{api.ReasonOverBudget, fmt.Sprintf(
		"the Routes of this namespace name more than the limit of %d JWT issuers, and the oldest are served; use fewer", maxIssuers)}
)

// A Budget compiles each namespace's Routes, from the oldest, until they pass its limits.
// It refuses the rest unparsed. The outcome depends only on the Routes that it has, so
// all routers agree. Its zero value is ready for use, by one goroutine.
type Budget struct {
	namespaces map[string]*namespaceBudget
}

type namespaceBudget struct {
	byName      map[string]*budgetedRoute
	byAge       []*budgetedRoute
	slowMatches chan struct{}
}

type budgetedRoute struct {
	// Route has been compiled only if bytes is above zero.
	Route
	bytes   int
	refusal *Refusal
	// reported is true once Apply has returned the route with this refusal.
	reported bool
}

// Apply adds or replaces Routes by name, and removes those that are nil. It returns
// the changes for a Set, which include the routes that have entered or left the budget.
func (b *Budget) Apply(changes map[types.NamespacedName]*v1alpha1.Route) map[types.NamespacedName]*Route {
	outcome, changed := map[types.NamespacedName]*Route{}, map[string]*namespaceBudget{}
	for name, route := range changes {
		n := b.ensureNamespace(name.Namespace)
		changed[name.Namespace] = n
		if route == nil {
			delete(n.byName, name.Name)
			outcome[name] = nil
			continue
		}
		n.byName[name.Name] = &budgetedRoute{Route: Route{Route: route}}
		n.byAge = append(n.byAge, n.byName[name.Name])
	}
	for namespace, n := range changed {
		n.admit(outcome)
		if len(n.byName) == 0 {
			delete(b.namespaces, namespace)
		}
	}
	return outcome
}

func (b *Budget) ensureNamespace(namespace string) *namespaceBudget {
	if b.namespaces == nil {
		b.namespaces = map[string]*namespaceBudget{}
	}
	if b.namespaces[namespace] == nil {
		b.namespaces[namespace] = &namespaceBudget{byName: map[string]*budgetedRoute{}, slowMatches: make(chan struct{}, 1)}
	}
	return b.namespaces[namespace]
}

// admit adds to outcome the routes that are new, or whose refusal is.
func (n *namespaceBudget) admit(outcome map[types.NamespacedName]*Route) {
	n.byAge = slices.DeleteFunc(n.byAge, func(r *budgetedRoute) bool { return n.byName[r.Name] != r })
	slices.SortFunc(n.byAge, func(a, b *budgetedRoute) int { return byAge(&a.Route, &b.Route) })
	used := usage{expressions: map[*routepath.Expression]bool{}, issuers: map[v1alpha1.JWTAuth]bool{}}
	for _, r := range n.byAge {
		refusal := used.add(r)
		if r.reported && refusal == r.refusal {
			continue
		}
		r.reported, r.refusal = true, refusal
		// A copy, since a table's routes never change.
		route := r.Route
		route.slowMatches = n.slowMatches
		if refusal != nil {
			route = Route{Route: r.Route.Route, rejection: refusal}
		}
		outcome[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] = &route
	}
}

// usage is what some routes of a namespace take.
type usage struct {
	routes, bytes int
	expressions   map[*routepath.Expression]bool
	issuers       map[v1alpha1.JWTAuth]bool
}

// add counts a route, which it compiles if it may fit, and returns why it does not.
func (u *usage) add(r *budgetedRoute) *Refusal {
	u.routes++
	if refusal := u.excess(); refusal != nil {
		r.Route, r.bytes = Route{Route: r.Route.Route}, 0
		return refusal
	}
	if r.bytes == 0 {
		r.Route = *Compile(r.Route.Route)
		r.bytes = r.ownBytes()
	}
	u.bytes += r.bytes
	for _, segment := range r.pattern.Segments {
		if segment.Expr != nil && !u.expressions[segment.Expr] {
			u.expressions[segment.Expr] = true
			u.bytes += segment.Expr.Bytes
		}
	}
	if auth := r.Spec.Auth; auth != nil && auth.JWT != nil && !u.addIssuer(*auth.JWT) {
		return tooManyIssuers
	}
	return u.excess()
}

func (u *usage) addIssuer(issuer v1alpha1.JWTAuth) bool {
	issuer.Audience = "" // Routes that differ only in this share their keys.
	if len(u.issuers) < maxIssuers {
		u.issuers[issuer] = true
	}
	return u.issuers[issuer]
}

func (u *usage) excess() *Refusal {
	switch {
	case u.routes > maxRoutes:
		return tooMany
	case u.bytes > maxBytes:
		return tooLarge
	default:
		return nil
	}
}

// ownBytes leaves out the route's expressions, which others may share.
func (r *Route) ownBytes() int {
	size := routeBytes + 2*routepath.Size(&r.Spec) + routepath.ParseCost(r.Spec.Path+r.Spec.Prefix)
	if !r.Valid() {
		return size + invalidBytes
	}
	for _, segment := range r.pattern.Segments {
		size += segmentBytes
		if segment.Expr != nil && !segment.Wildcard && !r.Spec.Internal {
			size += stepBytes * segment.Expr.Steps(literalLength)
		}
	}
	return size
}
