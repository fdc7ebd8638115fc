package proxy

import (
	"fmt"
	"net/http"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func TestNoSpellingOfAPathPassesItsGuard(t *testing.T) {
	r := newRig(t, func(s *settings) {
		s.routes = []v1alpha1.RouteSpec{
			{Function: "hello", Prefix: "/"},
			{Function: "hello", Prefix: "/admin", KeepPrefix: true, Auth: byKey},
			{Function: "hello", Path: "/report", Methods: []string{http.MethodPost}, Auth: byKey},
			{Function: "hello", Path: "/users/{id}/apiKeys", Methods: []string{http.MethodGet}, Auth: byKey},
			{Function: "other", Prefix: "/other", Auth: byKey},
		}
	})
	for _, request := range []string{
		"GET //admin", "GET /%2Fadmin", "GET /admin%2Fusers", "GET /admin%5Cusers", "GET /admin;x/users", "GET /ADMIN/users", "POST /report/",
		"GET /users/7/apikeys", "GET //Users/7/APIKEYS/",
	} {
		t.Log(request)
		r.call(request).wantFailure(http.StatusForbidden, api.ReasonPathRefused)
	}
	for _, request := range []string{"HEAD /users/7/apiKeys", "HEAD /users/7/apikeys"} {
		t.Log(request)
		r.call(request).response(http.StatusForbidden)
	}
	r.wantNoDemand()

	r.grant(r.pod(token, sayOK))
	r.call("HEAD /report").response(http.StatusOK)
	for _, request := range []string{"GET /", "GET //shop/", "GET /Administration", "GET /shop%2Fadmin", "GET /report/", "GET //other", "POST /users/7/apikeys"} {
		t.Log(request)
		r.call(request).wantBody("ok")
	}
}

func TestNoFunctionIsMountedAtAKeptPrefixPastAnotherRoutesGuard(t *testing.T) {
	for want, other := range map[string][]v1alpha1.RouteSpec{
		"/static": {{Function: "hello", Prefix: "/"}, {Function: "other", Prefix: "/", Auth: byKey, Host: "other.example"}},
		"":        {{Function: "hello", Prefix: "/", Auth: byKey}, {Function: "hello", Path: "/admin", Auth: byKey}},
	} {
		for _, route := range other {
			r := newRig(t, func(s *settings) {
				s.routes = []v1alpha1.RouteSpec{{Function: "hello", Prefix: "/static", KeepPrefix: true}, route}
			})
			seen := r.spy(token)
			r.call("GET /static/admin").wantBody("ok")
			equal(t, fmt.Sprintf("the kept prefix beside %+v", route), receive(t, seen).Header.Get(api.HeaderKeptPrefix), want)
		}
	}
}

func TestAnOpenRouteWithinAGuardedOneTakesItsOwnPaths(t *testing.T) {
	r := newRig(t, func(s *settings) {
		s.routes = []v1alpha1.RouteSpec{
			{Function: "hello", Prefix: "/", Auth: byKey},
			{Function: "hello", Path: "/users/{name}"},
			{Function: "hello", Path: "/users/admin", Auth: byKey},
			{Function: "hello", Path: "/docs/{page}/"},
			{Function: "hello", Prefix: "/Static"},
		}
	})
	for _, request := range []string{"GET /users/Admin", "GET /users/bob%2Fkeys", "GET /users/;x"} {
		t.Log(request)
		r.call(request).wantFailure(http.StatusForbidden, api.ReasonPathRefused)
	}
	r.wantNoDemand()

	r.grant(r.pod(token, sayOK))
	for _, request := range []string{"GET /users/Bob", "GET /users/bob%20b", "GET /docs/intro/", "GET /Static/logo.png"} {
		t.Log(request)
		r.call(request).wantBody("ok")
	}
}
