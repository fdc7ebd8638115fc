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

// An Entry is a route in a Set, and whether it is served.
type Entry struct {
	*Route
	// Refusal is nil if the route is served.
	Refusal *Refusal
	// Shadowed is true if another namespace gets some of its requests.
	Shadowed bool

	scope scope
	// Routes that start with a parameter are all compared with each other, so these are interned.
	pathKey   unique.Handle[pathKey]
	namespace unique.Handle[string]
	extent    routepath.Extent
	rank      int
	served    bool
}

// A Refusal says why a route is not in a table.
type Refusal struct {
	Reason  api.Reason
	Message string
}

func newEntry(route *Route) *Entry {
	if !route.Valid() {
		return &Entry{Route: route, Refusal: route.rejection}
	}
	return &Entry{
		Route: route, scope: route.scope(), pathKey: route.pathKey(), namespace: unique.Make(route.Namespace),
		extent: route.pattern.Extent(&route.Spec), rank: route.rank(),
	}
}

// A pathKey is equal for routes that match the very same paths.
type pathKey struct {
	scope    scope
	segments string
	exact    bool
}

func (r *Route) pathKey() unique.Handle[pathKey] {
	var segments []byte
	for _, segment := range r.pattern.Segments {
		segments = strconv.AppendQuote(strconv.AppendBool(segments, segment.Expr == nil), segment.Text)
	}
	return unique.Make(pathKey{r.scope(), string(segments), r.Spec.Path != ""})
}

// byRank is the order in which entries win conflicts.
func byRank(a, b *Entry) int {
	if order := cmp.Compare(a.rank, b.rank); order != 0 {
		return order
	}
	return byAge(a.Route, b.Route)
}

// rank decides conflicts before age does, and the lowest wins: routes with no
// host, then by statusRank, then those that hold their address.
func (r *Route) rank() int {
	rank := 10 * r.statusRank()
	if r.Spec.Host != "" {
		rank += 100
	}
	if r.since.IsZero() {
		rank++
	}
	return rank
}

// statusRank lets a route that is being served keep its paths. Age alone would
// let an older route be edited onto a newer one's path, and is known only to
// the second. Status is where all routers can see who has the paths.
func (r *Route) statusRank() int {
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

// blocks reports whether other must be refused while e is served.
func (e *Entry) blocks(other *Entry) bool {
	return (e.duplicates(other) || e.excludes(other)) && byRank(e, other) < 0
}

// duplicates reports whether both are for the same paths, and share a method.
func (e *Entry) duplicates(other *Entry) bool {
	return e.pathKey == other.pathKey && (len(e.Spec.Methods) == 0 || slices.ContainsFunc(e.Spec.Methods, other.allows))
}

// authBypassedBy reports whether other, while it is served, would let past e's auth the requests that both match.
func (e *Entry) authBypassedBy(other *Entry) bool {
	return e.Spec.Auth != nil && other.Spec.Auth == nil && e.duplicates(other) && e.SharesFunction(other.Route)
}

func duplicateRefusal(loser, winner *Entry) *Refusal {
	if loser.authBypassedBy(winner) {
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
