package routes

import (
	"fmt"
	"slices"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// excludes reports whether other would take requests from c's namespace, or get
// none. Precedence alone would let any namespace take them with a more specific
// route. Methods do not count: a path belongs to one namespace.
//
// On one host, two namespaces may not overlap at all, in either order. A route
// with no host overlaps those of every host, so to refuse that would leave room
// for only one of the two styles. There, each request goes to whoever came first.
func (c *Claim) excludes(other *Claim) bool {
	if c.scope == other.scope {
		return c.tenant != other.tenant && c.extent.Overlaps(other.extent)
	}
	// A route that is eclipsed would be Ready, and never get a request.
	return c.winsOnHostOf(other) && c.extent.Covers(other.extent)
}

// shadows reports whether c, which has no host, takes some of the requests of another namespace's route that has one.
func (c *Claim) shadows(other *Claim) bool {
	return c.winsOnHostOf(other) && c.extent.Overlaps(other.extent)
}

// winsOnHostOf reports whether c has no host, and gets any request that it shares with other, which has one.
func (c *Claim) winsOnHostOf(other *Claim) bool {
	return c.scope == hostless && other.scope.host != "" && c.precedes(other.Route)
}

func trespass(c *Claim) *Refusal {
	return &Refusal{api.ReasonRouteConflict, fmt.Sprintf("a Route in another namespace already serves paths that %s%s matches; choose another path",
		c.Spec.Host, c.Spec.Path+c.Spec.Prefix)}
}

func heldSince(route *v1alpha1.Route) time.Time {
	if tenure := route.Status.Tenure; tenure != nil && tenure.Address == route.Spec.Address() {
		return tenure.Since.Time
	}
	return time.Time{}
}

// precedes reports whether r is another namespace's, and had its address before other had its own.
func (r *Route) precedes(other *Route) bool {
	switch {
	case r.Namespace == other.Namespace:
		return false
	case r.since.IsZero() && other.since.IsZero():
		return r.CreationTimestamp.Before(&other.CreationTimestamp)
	default:
		return other.since.IsZero() || !r.since.IsZero() && r.since.Before(other.since)
	}
}

// preceded reports whether all that s has found among a host's routes, or could not decide,
// must leave the request to tree, which has the routes with no host.
func (s *search) preceded(tree *node) bool {
	candidates := s.undecided
	if s.route != nil {
		candidates = append(slices.Clip(candidates), s.route)
	}
	if len(candidates) == 0 || candidates[0].Spec.Host == "" || tree == nil {
		return false
	}
	rival := search{segments: s.segments, meter: s.meter, before: candidates}
	rival.run(tree)
	s.meter = rival.meter
	if rival.route == nil {
		s.undecided = append(s.undecided, rival.undecided...)
	}
	return rival.route != nil
}

// wants reports whether s is looking for route.
func (s *search) wants(route *Route) bool {
	if s.before != nil {
		return !slices.ContainsFunc(s.before, func(other *Route) bool { return !route.precedes(other) })
	}
	return route.allows(s.method)
}
