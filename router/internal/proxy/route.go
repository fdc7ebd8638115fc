package proxy

import (
	"cmp"
	"net"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/routes"
)

var slowPath = &failure{api.ReasonPathRefused, "the path is too long for a route's regular expression to be tried on it; shorten it, or simplify the expression"}

func (c *call) serveRoute() *failure {
	c.resolveClient()
	if c.answerPreflight() {
		return nil
	}
	match, failed := c.resolveRoute()
	if failed != nil {
		if c.fallsBack(failed) {
			return c.fallBack()
		}
		return failed
	}
	variants, failed := c.checkVariants(match.Route)
	if failed != nil {
		return failed
	}
	if failed := c.reserve(match.Route.Namespace); failed != nil {
		return failed
	}
	if failed := c.checkUnserved(&match, variants); failed != nil {
		return failed
	}
	header := c.copyEndToEnd(c.reserved()...)
	if g := match.Route.Guard; g != nil {
		if failed := c.admit(g, header); failed != nil {
			return failed
		}
	}
	function := c.Directory.Function(match.Route.PickFunction(header))
	if function == nil {
		return &failure{api.ReasonFunctionNotFound, "the route's function does not exist; create it, or change the route"}
	}
	c.addPrefix(header, &match)
	request := c.newUpstreamRequest(function, match.Path, header)
	addParams(request, match.Params)
	if !match.Route.Spec.TakesAsync() {
		return c.send(function, request)
	}
	return c.dispatch(function, request)
}

func (c *call) resolveRoute() (routes.Match, *failure) {
	match := c.match(c.r.Method)
	if match.Route != nil {
		c.record.Route = match.Route.Route
	}
	switch {
	case match.Undecided != nil:
		c.record.Route = match.Undecided.Route
		return match, cmp.Or(c.reserve(match.Undecided.Namespace), slowPath)
	case len(match.Allow) > 0:
		allow := strings.Join(match.Allow, ", ")
		c.w.Header().Set("Allow", allow)
		return match, &failure{api.ReasonMethodNotAllowed, "the route for this path takes only " + allow}
	case match.Route == nil && c.port == internalPort:
		return match, &failure{api.ReasonRouteNotFound, "no internal route matches this path, which must start with the route's namespace"}
	case match.Route == nil && c.invocation != nil:
		return match, &failure{api.ReasonRouteNotFound, "the route " + c.invocation.Spec.Route + " does not take this call to the function; a more specific one may"}
	case match.Route == nil:
		return match, &failure{api.ReasonRouteNotFound, "no route matches this host and path"}
	case isControlPath(match.Path):
		return match, controlPath
	default:
		return match, nil
	}
}

// match finds the route that would take the call if it had this method.
func (c *call) match(method string) routes.Match { return c.matchPath(method, c.path) }

func (c *call) matchPath(method, path string) routes.Match {
	match := c.lookUp(method, path)
	if match.Undecided != nil && c.reserve(match.Undecided.Namespace) == nil {
		match = match.Resume(c.r.Context())
	}
	if c.invocation != nil && match.Undecided == nil && !invocationAllows(c.invocation, match.Route) {
		return routes.Match{}
	}
	return match
}

func (c *call) lookUp(method, path string) routes.Match {
	if c.port == internalPort {
		return c.Directory.Routes().MatchInternal(method, path)
	}
	host := c.r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return c.Directory.Routes().Match(host, method, path)
}
