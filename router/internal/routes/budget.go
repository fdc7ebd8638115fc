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
	tenants map[string]*tenant
}

type tenant struct {
	byName map[string]*entry
	byAge  []*entry
	turn   chan struct{}
}

type entry struct {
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
	outcome, touched := map[types.NamespacedName]*Route{}, map[string]*tenant{}
	for name, route := range changes {
		t := b.tenant(name.Namespace)
		touched[name.Namespace] = t
		if route == nil {
			delete(t.byName, name.Name)
			outcome[name] = nil
			continue
		}
		t.byName[name.Name] = &entry{Route: Route{Route: route}}
		t.byAge = append(t.byAge, t.byName[name.Name])
	}
	for namespace, t := range touched {
		t.admit(outcome)
		if len(t.byName) == 0 {
			delete(b.tenants, namespace)
		}
	}
	return outcome
}

func (b *Budget) tenant(namespace string) *tenant {
	if b.tenants == nil {
		b.tenants = map[string]*tenant{}
	}
	if b.tenants[namespace] == nil {
		b.tenants[namespace] = &tenant{byName: map[string]*entry{}, turn: make(chan struct{}, 1)}
	}
	return b.tenants[namespace]
}

// admit adds to outcome the routes that are new, or whose refusal is.
func (t *tenant) admit(outcome map[types.NamespacedName]*Route) {
	t.byAge = slices.DeleteFunc(t.byAge, func(e *entry) bool { return t.byName[e.Name] != e })
	slices.SortFunc(t.byAge, func(a, b *entry) int { return byAge(&a.Route, &b.Route) })
	used := usage{expressions: map[*routepath.Expression]bool{}, issuers: map[v1alpha1.JWTAuth]bool{}}
	for _, e := range t.byAge {
		refusal := used.add(e)
		if e.reported && refusal == e.refusal {
			continue
		}
		e.reported, e.refusal = true, refusal
		// A copy, since a table's routes never change.
		route := e.Route
		route.turn = t.turn
		if refusal != nil {
			route = Route{Route: e.Route.Route, unfit: refusal}
		}
		outcome[types.NamespacedName{Namespace: e.Namespace, Name: e.Name}] = &route
	}
}

// usage is what some routes of a namespace take.
type usage struct {
	routes, bytes int
	expressions   map[*routepath.Expression]bool
	issuers       map[v1alpha1.JWTAuth]bool
}

// add counts a route, which it compiles if it may fit, and returns why it does not.
func (u *usage) add(e *entry) *Refusal {
	u.routes++
	if refusal := u.excess(); refusal != nil {
		e.Route, e.bytes = Route{Route: e.Route.Route}, 0
		return refusal
	}
	if e.bytes == 0 {
		e.Route = *Compile(e.Route.Route)
		e.bytes = e.ownBytes()
	}
	u.bytes += e.bytes
	for _, segment := range e.pattern.Segments {
		if segment.Expr != nil && !u.expressions[segment.Expr] {
			u.expressions[segment.Expr] = true
			u.bytes += segment.Expr.Bytes
		}
	}
	if auth := e.Spec.Auth; auth != nil && auth.JWT != nil && !u.addIssuer(*auth.JWT) {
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
