package proxy

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// tooLarge is a parameter that the first release took.
var tooLarge = "{id:" + strings.Repeat("[a-z]{0,1000}", 6) + "}"

// setKeys is needed because a guard with no Secret answers AuthUnavailable too.
func (r *rig) setKeys(auth *v1alpha1.RouteAuth) {
	key, _ := routeauth.KeyOf(&v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}, Spec: v1alpha1.RouteSpec{Auth: auth}})
	r.guards.Set(key.Extract(map[string][]byte{"ann": []byte(secretValue)}))
}

func TestNoWiderRouteTakesTheCallsOfAGuardedOneThatIsUnserved(t *testing.T) {
	otherKey := &v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "others"}}
	r := newRig(t, func(s *settings) {
		s.routes = []v1alpha1.RouteSpec{
			{Function: "hello", Prefix: "/"},
			{Function: "hello", Prefix: "/admin/" + tooLarge, Auth: byKey},
			{Function: "hello", Prefix: "/admin/{id}/public"},
			{Function: "hello", Path: "/limited/" + tooLarge, RateLimit: &v1alpha1.RateLimit{Requests: 1}},
			{Function: "hello", Path: "/cors/" + tooLarge, CORS: &v1alpha1.CORS{AllowOrigins: []string{"https://a.example"}}},
			{Function: "hello", Path: "/open/" + tooLarge},
			{Function: "other", Path: "/other/" + tooLarge, Auth: byKey},
			{Function: "hello", Path: "/report", Methods: []string{http.MethodGet}},
			{Function: "hello", Path: "/report", Methods: []string{http.MethodGet, http.MethodPost}, Auth: byKey},
			{Function: "hello", Path: "/twice"},
			{Function: "hello", Path: "/twice", RateLimit: &v1alpha1.RateLimit{Requests: 1}},
			{Function: "other", Path: "/taken", Auth: otherKey},
			{Function: "hello", Path: "/taken", Auth: byKey},
			{Function: "hello", Prefix: "/staff", Auth: otherKey},
			{Function: "hello", Path: "/staff/" + tooLarge, Auth: byKey},
		}
	})
	r.setKeys(otherKey)
	for _, request := range []string{
		"GET /admin/a", "GET //admin/a", "GET /Admin/a", "GET /admin%2Fa", "GET /limited/a", "GET /cors/a",
		"GET /report", "POST /report", "GET //taken", "GET /staff/a",
	} {
		t.Log(request)
		r.call(request).wantFailure(http.StatusServiceUnavailable, api.ReasonAuthUnavailable)
	}
	r.wantNoDemand()

	r.grant(r.pod(token, sayOK))
	for _, request := range []string{"GET /", "GET /Shop/", "GET /admin", "GET /admin/a/public", "GET /open/a", "GET /other/a", "GET /twice", "PUT /report"} {
		t.Log(request)
		r.call(request).wantBody("ok")
	}
}

func TestRouteWithTheSameGuardTakesTheCallsOfOneThatIsUnserved(t *testing.T) {
	spec := v1alpha1.RouteSpec{Function: "hello", Prefix: "/", RateLimit: &v1alpha1.RateLimit{Requests: 100}}
	narrow := *spec.DeepCopy()
	narrow.Prefix += tooLarge
	r := newRig(t, func(s *settings) { s.routes = []v1alpha1.RouteSpec{spec, narrow} })
	r.grant(r.pod(token, sayOK))
	r.call("GET /a").wantBody("ok")
}

func TestAnOpenRouteWithinAnUnservedOneTakesItsOwnPaths(t *testing.T) {
	r := newRig(t, func(s *settings) {
		s.routes = []v1alpha1.RouteSpec{
			{Function: "hello", Prefix: "/", Auth: byKey, Methods: []string{http.MethodGet, "not a method"}},
			{Function: "hello", Path: "/users/{name}"},
		}
	})
	r.call("GET /users/bob%2Fkeys").wantFailure(http.StatusServiceUnavailable, api.ReasonAuthUnavailable)
	r.grant(r.pod(token, sayOK))
	r.call("GET /users/Bob").wantBody("ok")
}

func TestUnservedInternalRouteStaysClosedToOtherNamespaces(t *testing.T) {
	r := newRig(t, func(s *settings) {
		s.port = internalPort
		s.routes = []v1alpha1.RouteSpec{
			{Function: "hello", Prefix: "/", Internal: true, Auth: byKey},
			{Function: "hello", Path: "/own/" + tooLarge, Internal: true},
		}
	})
	r.setKeys(byKey)
	r.call("GET /team/own/a").wantFailure(http.StatusServiceUnavailable, api.ReasonAuthUnavailable)
}
