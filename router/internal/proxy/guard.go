package proxy

import (
	"math"
	"net/http"
	"strconv"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/guard"
)

// answerPreflight answers a browser's question about another request, if the route
// that would take that request has CORS. It reports whether it has answered.
func (c *call) answerPreflight() bool {
	method := guard.PreflightMethod(c.r)
	if method == "" {
		return false
	}
	route := c.match(method).Route
	if route == nil || !route.Guard.HasCORS() {
		return false
	}
	c.record.Route = route.Route
	route.Guard.SetCORS(c.w.Header(), c.r)
	c.writeHeader(http.StatusNoContent)
	return true
}

// admit puts a request to its route's guard, and says in header who the caller is.
func (c *call) admit(g *guard.Guard, header http.Header) *failure {
	c.cors = g.HasCORS()
	if c.cors {
		// First, so that a page can read a denial.
		g.SetCORS(c.w.Header(), c.r)
	}
	caller, denial := g.Admit(c.r.Context(), &guard.Request{Header: header, Peer: c.peer, Client: c.client, Body: c.readWholeBody})
	if denial != nil {
		return c.deny(denial)
	}
	if caller.Auth != "" {
		header[api.HeaderAuth], header[api.HeaderCaller] = []string{caller.Auth}, []string{caller.Name}
	}
	if caller.Claims != "" {
		header[api.HeaderClaims] = []string{caller.Claims}
	}
	return nil
}

func (c *call) readWholeBody(limit int64) ([]byte, *guard.Denial) {
	if failed := c.bufferBody(limit); failed != nil {
		return nil, &guard.Denial{Reason: failed.reason, Message: failed.message}
	}
	return c.body, nil
}

func (c *call) deny(denial *guard.Denial) *failure {
	if denial.Challenge != "" {
		c.w.Header().Set("WWW-Authenticate", denial.Challenge)
	}
	if denial.RetryAfter > 0 {
		c.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(denial.RetryAfter.Seconds()))))
	}
	return &failure{denial.Reason, denial.Message}
}

// keepCORS stops a function's response from replacing what its route tells browsers.
func (c *call) keepCORS(response http.Header) {
	dropPrefixed(response, "Access-Control-")
	response["Vary"] = append(response["Vary"], c.w.Header()["Vary"]...)
}
