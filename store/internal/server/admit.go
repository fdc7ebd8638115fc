package server

import (
	"net/http"
	"strings"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
)

// Authorized requests that are served at once.
const (
	maxRequests             = 2048 // +limit=store-requests
	maxRequestsPerNamespace = 256  // +limit=store-namespace-requests
)

// A handler serves a request that grant allows.
type handler func(w http.ResponseWriter, r *http.Request, grant blobs.Scope) error

// An authorizer returns what a request may do, or refuses it.
type authorizer func(*http.Request) (blobs.Scope, error)

// admit serves a request within its namespace's budget. It counts only once it is
// authorized, so that nobody can use up another's.
func (s *server) admit(w http.ResponseWriter, r *http.Request, authorize authorizer, handle handler) error {
	if err := checkPath(r); err != nil {
		return err
	}
	grant, err := authorize(r)
	if err != nil {
		return err
	}
	release, ok := s.requests.TryAcquire(grant.Namespace, 1)
	if !ok {
		return blobs.Refuse(http.StatusTooManyRequests, "the store is busy with other requests for namespace %s; try again", grant.Namespace)
	}
	defer release()
	s.idle.Remove(allCallers, connectionOf(r))
	defer s.idle.Add(allCallers, connectionOf(r))
	if grant.PodOnly {
		if err := s.checkPod(r, grant.Namespace); err != nil {
			return err
		}
	}
	return handle(w, r, grant)
}

// byTicket accepts a ticket for the request's namespace, if allows says so.
func (s *server) byTicket(allows func(*http.Request, blobs.Scope) bool) authorizer {
	return func(r *http.Request) (blobs.Scope, error) {
		grant, err := blobs.Verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), s.Roots(), time.Now())
		switch {
		case err != nil:
			return grant, blobs.Refuse(http.StatusForbidden, "%v", err)
		case grant.Namespace != r.PathValue("namespace") || !allows(r, grant):
			return grant, blobs.Refuse(http.StatusForbidden, "the ticket is for something else")
		}
		return grant, nil
	}
}

func readsBlob(r *http.Request, g blobs.Scope) bool { return g.Digest == r.PathValue("digest") }
func readsKey(r *http.Request, g blobs.Scope) bool  { return g.Key == r.PathValue("key") }
func writesKey(r *http.Request, g blobs.Scope) bool { return readsKey(r, g) && g.Write }
