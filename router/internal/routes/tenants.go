package routes

import (
	"fmt"
	"slices"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// excludes reports whether other would take requests from e's namespace, or get
// none. Precedence alone would let any namespace take them with a more specific
// route. Methods do not count: a path belongs to one namespace.
//
// On one host, two namespaces may not overlap at all, in either order. A route
// with no host overlaps those of every host, so to refuse that would leave room
// for only one of the two styles. There, each request goes to whoever came first.
func (e *Entry) excludes(other *Entry) bool {
	if e.scope == other.scope {
		return e.namespace != other.namespace && e.extent.Overlaps(other.extent)
	}
	// A route that is wholly shadowed would be Ready, and never get a request.
	return e.winsOnHostOf(other) && e.extent.Covers(other.extent)
}

// shadows reports whether e, which has no host, takes some of the requests of another namespace's route that has one.
func (e *Entry) shadows(other *Entry) bool {
	return e.winsOnHostOf(other) && e.extent.Overlaps(other.extent)
}

// winsOnHostOf reports whether e has no host, and gets any request that it shares with other, which has one.
func (e *Entry) winsOnHostOf(other *Entry) bool {
	return e.scope == hostless && other.scope.host != "" && e.predates(other.Route)
}

func overlapRefusal(e *Entry) *Refusal {
	return &Refusal{api.ReasonRouteConflict, fmt.Sprintf("a Route in another namespace already serves paths that %s%s matches; choose another path",
		e.Spec.Host, e.Spec.Path+e.Spec.Prefix)}
}

func heldSince(route *v1alpha1.Route) time.Time {
	if tenure := route.Status.Tenure; tenure != nil && tenure.Address == route.Spec.Address() {
		return tenure.Since.Time
	}
	return time.Time{}
}

// predates reports whether r is another namespace's, and had its address before other had its own.
func (r *Route) predates(other *Route) bool {
	switch {
	case r.Namespace == other.Namespace:
		return false
	case r.since.IsZero() && other.since.IsZero():
		return r.CreationTimestamp.Before(&other.CreationTimestamp)
	default:
		return other.since.IsZero() || !r.since.IsZero() && r.since.Before(other.since)
	}
}

// searchOlderHostless reports whether all that s has found among a host's routes, or could not decide,
// must leave the request to tree, which has the routes with no host.
func (s *search) searchOlderHostless(tree *node) bool {
	candidates := s.undecided
	if s.route != nil {
		candidates = append(slices.Clip(candidates), s.route)
	}
	if len(candidates) == 0 || candidates[0].Spec.Host == "" || tree == nil {
		return false
	}
	older := search{segments: s.segments, steps: s.steps, before: candidates}
	older.run(tree)
	s.steps = older.steps
	if older.route == nil {
		s.undecided = append(s.undecided, older.undecided...)
	}
	return older.route != nil
}

// wants reports whether s is looking for route.
func (s *search) wants(route *Route) bool {
	if s.before != nil {
		return !slices.ContainsFunc(s.before, func(other *Route) bool { return !route.predates(other) })
	}
	return route.allows(s.method)
}
