package proxy

import (
	"fmt"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/routes"
)

var unknownGuards = &failure{api.ReasonAuthUnavailable,
	"the namespace has more Routes than a router can know, and one of the rest may guard this path; its owner must delete those that report OverBudget"}

// checkUnserved refuses a call that would reach a function without the guard of a route that is not served.
// variants are the matches that checkVariants has returned.
func (c *call) checkUnserved(match *routes.Match, variants []routes.Match) *failure {
	if !match.HasUnserved() {
		return nil
	}
	matched := match.Route
	failed := c.refuseBypass(match, matched, func(u *routes.Unserved) bool { return u.SharesFunction(matched) && !u.GuardedBy(matched) })
	if failed != nil || len(variants) == 0 {
		return failed
	}
	within := c.isWithin(matched)
	bypassed := func(u *routes.Unserved) bool {
		return u.Spec.Auth != nil && u.SharesFunction(matched) && (!within || !u.Covers(matched))
	}
	for i := range variants {
		if failed := c.refuseBypass(&variants[i], matched, bypassed); failed != nil {
			return failed
		}
	}
	return nil
}

func (c *call) refuseBypass(match *routes.Match, matched *routes.Route, filter func(*routes.Unserved) bool) *failure {
	bypassed, err := match.Bypassed(c.r.Context(), matched, filter)
	switch {
	case err != nil:
		return callerLeft
	case bypassed == nil:
		return nil
	case bypassed.IsUnknown():
		return unknownGuards
	}
	// Anyone may read the message, so only the metrics and the log name the route.
	c.record.Route = bypassed.Route.Route
	return &failure{api.ReasonAuthUnavailable, fmt.Sprintf(
		"a route that guards this path is not served, so nobody is admitted; the Route that reports %s tells its owner what to do", bypassed.Reason)}
}
