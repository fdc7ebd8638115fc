package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"unique"

	"k8s.io/apimachinery/pkg/api/meta"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

// A Claim is a route's bid for its paths, and the outcome.
type Claim struct {
	*Route
	// Refusal is nil if the route is served.
	Refusal *Refusal
	// Shadowed is true if another namespace gets some of its requests.
	Shadowed bool

	scope scope
	// Routes that start with a parameter are all compared with each other, so these are interned.
	place  unique.Handle[place]
	tenant unique.Handle[string]
	extent routepath.Extent
	rank   int
	served bool
}

// A Refusal says why a route is not in a table.
type Refusal struct {
	Reason  api.Reason
	Message string
}

func newClaim(route *Route) *Claim {
	if !route.Valid() {
		return &Claim{Route: route, Refusal: route.unfit}
	}
	return &Claim{
		Route: route, scope: route.scope(), place: route.place(), tenant: unique.Make(route.Namespace),
		extent: route.pattern.Extent(&route.Spec), rank: route.rank(),
	}
}

// A place is equal for routes that match the very same paths.
type place struct {
	scope    scope
	segments string
	exact    bool
}

func (r *Route) place() unique.Handle[place] {
	var segments []byte
	for _, segment := range r.pattern.Segments {
		segments = strconv.AppendQuote(strconv.AppendBool(segments, segment.Expr == nil), segment.Text)
	}
	return unique.Make(place{r.scope(), string(segments), r.Spec.Path != ""})
}

// byRight is the order in which claims get their places.
func byRight(a, b *Claim) int {
	if order := cmp.Compare(a.rank, b.rank); order != 0 {
		return order
	}
	return byAge(a.Route, b.Route)
}

// rank decides conflicts before age does, and the lowest wins: routes with no
// host, then by standing, then those that hold their address.
func (r *Route) rank() int {
	rank := 10 * r.standing()
	if r.Spec.Host != "" {
		rank += 100
	}
	if r.since.IsZero() {
		rank++
	}
	return rank
}

// standing lets a route that is being served keep its place. Age alone would
// let an older route be edited onto a newer one's path, and is known only to
// the second. Status is where all routers can see who has the place.
func (r *Route) standing() int {
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || routepath.Unserved(api.Reason(ready.Reason)):
		return 2
	case ready.ObservedGeneration != r.Generation:
		return 1
	default:
		return 0
	}
}

// obstructs reports whether other must be refused while c is served.
func (c *Claim) obstructs(other *Claim) bool {
	return (c.duplicates(other) || c.excludes(other)) && byRight(c, other) < 0
}

// duplicates reports whether both are for the same paths, and share a method.
func (c *Claim) duplicates(other *Claim) bool {
	return c.place == other.place && (len(c.Spec.Methods) == 0 || slices.ContainsFunc(c.Spec.Methods, other.allows))
}

// closes reports whether other, while it is served, would let past c's auth the requests that both match.
func (c *Claim) closes(other *Claim) bool {
	return c.Spec.Auth != nil && other.Spec.Auth == nil && c.duplicates(other) && c.SharesFunction(other.Route)
}

func conflict(loser, winner *Claim) *Refusal {
	if loser.closes(winner) {
		return &Refusal{api.ReasonRouteConflict, fmt.Sprintf("the Route %q holds %s%s and has no auth, so requests for that are refused; "+
			"delete that Route to require auth, or this one to admit anyone", winner.Name, loser.Spec.Host, loser.Spec.Path+loser.Spec.Prefix)}
	}
	who := "a Route in another namespace"
	if winner.Namespace == loser.Namespace {
		who = fmt.Sprintf("the Route %q", winner.Name)
	}
	return &Refusal{api.ReasonRouteConflict, fmt.Sprintf("%s already serves %s%s; choose another path, host or method",
		who, loser.Spec.Host, loser.Spec.Path+loser.Spec.Prefix)}
}
