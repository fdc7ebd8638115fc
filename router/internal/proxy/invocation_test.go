package proxy

import (
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
)

func holding(namespace, function, route string) func(*settings) {
	return func(s *settings) {
		s.invocation = &v1alpha1.Invocation{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, CreationTimestamp: metav1.Now()},
			Spec:       v1alpha1.InvocationSpec{Function: function, Route: route},
		}
		s.routes = []v1alpha1.RouteSpec{
			{Path: "/users/{id}", Function: "hello"},
			{Path: "/users/me", Function: "hello"},
			{Path: "/other", Function: "other"},
		}
	}
}

func TestInvocationWithNoRouteReachesItsFunctionAsAStrangerWould(t *testing.T) {
	r := newRig(t, holding("team", "hello", ""))
	seen := r.spy(token)
	r.call("PUT /other?a", "Authorization: Bearer 1", api.HeaderCaller+": admin", api.HeaderTrigger+": a", "X-Kubernetes-Event-Type: ADDED").wantBody("ok")
	request := receive(t, seen)
	equal(t, "request", request.Method+" "+request.RequestURI, "PUT /other?a")
	equal(t, "Authorization", request.Header.Get("Authorization"), "Bearer 1")
	for _, name := range []string{api.HeaderCaller, api.HeaderTrigger, "X-Kubernetes-Event-Type"} {
		equal(t, name, request.Header[name], nil)
	}
	r.call("POST /v2/specialize").wantFailure(http.StatusForbidden, api.ReasonPathRefused)
}

func TestInvocationOfARouteOpensThatRouteAlone(t *testing.T) {
	r := newRig(t, holding("team", "hello", "route-0"))
	seen := r.spy(token)
	r.call("GET /users/7").wantBody("ok")
	equal(t, "parameters", receive(t, seen).Header["X-Simmer-Params"], []string{"id=7"})
	for _, path := range []string{"/users/me", "/other", "/"} {
		r.call("GET "+path).wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
	}
	newRig(t, holding("strangers", "hello", "route-0")).call("GET /users/7").wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
	newRig(t, holding("team", "other", "route-0")).call("GET /users/7").wantFailure(http.StatusNotFound, api.ReasonRouteNotFound)
}

func TestInvocationThatLeadsNowhereIsRefused(t *testing.T) {
	newRig(t, holding("team", "missing", "")).call("GET /").wantFailure(http.StatusNotFound, api.ReasonFunctionNotFound)
	newRig(t, holding("team", "hello", ""), func(s *settings) {
		s.invocation.CreationTimestamp = metav1.NewTime(time.Now().Add(-invocation.Lifetime - time.Second))
	}).call("GET /").wantFailure(http.StatusUnauthorized, api.ReasonUnauthorized)
}
