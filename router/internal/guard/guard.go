// Package guard decides whether a request may use a route, before it can claim
// or wake a pod. A guard that lacks what it needs admits nobody.
package guard

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"github.com/rs/cors"

	"simmer.dev/simmer/api"
)

// A Guard is all that stands before one route.
type Guard struct {
	// Each is nil if the route has none.
	auth  authenticator
	limit *limiter
	cors  *cors.Cors

	// These give up what auth and limit share with other routes. Either may be nil.
	releaseAuth, releaseLimit func()
}

type authenticator interface {
	authenticate(context.Context, *Request) (Caller, *Denial)
	// problem says why it can admit nobody, or is nil.
	problem() *Problem
}

// A Request is what a guard sees of a call.
type Request struct {
	// Header loses the field that carries a key or a token.
	Header http.Header
	// Peer is the other end of the connection. Client is the same, unless that is
	// a trusted proxy.
	Peer, Client netip.Addr
	// Body returns the whole body, or a denial that Admit passes on.
	Body func(limit int64) ([]byte, *Denial)
}

// A Caller is who sent a request. Its fields are fit for headers.
type Caller struct {
	// Auth is empty for an anonymous caller.
	Auth, Name, Claims string
}

// The values of Caller.Auth.
const (
	authAPIKey    = "apikey"
	authJWT       = "jwt"
	authHMAC      = "hmac"
	authNamespace = "namespace"
)

// A Denial turns a request away, in words that anyone may read.
type Denial struct {
	Reason  api.Reason
	Message string
	// Challenge is for WWW-Authenticate.
	Challenge  string
	RetryAfter time.Duration
}

var unavailable = &Denial{Reason: api.ReasonAuthUnavailable, Message: "the route cannot check its callers now; its status says why"}

func unauthorized(challenge, message string) *Denial {
	return &Denial{Reason: api.ReasonUnauthorized, Message: message, Challenge: challenge}
}

// A Problem is for a Route's status, so every router must word it the same.
type Problem struct {
	Reason  api.Reason
	Message string
}

// Admit returns who sent a request, or a denial. Only requests that pass
// authentication count against the rate limit, so strangers cannot use it up.
func (g *Guard) Admit(ctx context.Context, request *Request) (caller Caller, denial *Denial) {
	if g.auth != nil {
		caller, denial = g.auth.authenticate(ctx, request)
	}
	if g.limit != nil && denial == nil {
		denial = g.limit.take(caller, request.Client)
	}
	return caller, denial
}

// Problem says why the guard admits nobody, or returns nil. It works on nil.
func (g *Guard) Problem() *Problem {
	if g == nil || g.auth == nil {
		return nil
	}
	return g.auth.problem()
}

// Close stops the work that only this guard needs. It works on nil. Calls that
// still hold the guard may go on using it.
func (g *Guard) Close() {
	if g != nil && g.releaseAuth != nil {
		g.releaseAuth()
	}
	if g != nil && g.releaseLimit != nil {
		g.releaseLimit()
	}
}
