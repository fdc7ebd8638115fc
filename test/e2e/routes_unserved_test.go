//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// The webhook refuses an invalid Route, so this reaches the other two states: a conflict, and the budget of issuers.
func TestGuardedRouteThatIsNotServedKeepsItsPathsClosed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	g := guardedRoutes{h, t}
	// With no Function, FunctionNotFound shows that the open route has let a request through, and no pod is needed.
	wide := h.NewRoute("wide", func(r *v1alpha1.Route) { r.Spec = v1alpha1.RouteSpec{Function: "echo", Prefix: "/" + h.Namespace} })
	h.Create(wide)
	h.AwaitReason(wide, api.ReasonFunctionNotFound)
	await := func(name string, status int, reason api.Reason, text string) {
		t.Helper()
		h.Eventually(fmt.Sprintf("every router answers %s with %s", name, reason), func() error {
			for _, router := range h.Routers() {
				got, err := router.Do(h.Context(), g.request(name, ""))
				if err != nil {
					return err
				}
				if got.Status != status || got.Reason() != reason || !strings.Contains(got.Body, text) {
					return fmt.Errorf("got %s", got)
				}
			}
			return nil
		})
	}

	open := g.route("report", api.ReasonFunctionNotFound, v1alpha1.RouteSpec{Methods: []string{http.MethodGet}})
	rival := h.NewRoute("rival", func(r *v1alpha1.Route) {
		r.Spec = v1alpha1.RouteSpec{Function: "echo", Path: h.Path("report"), Auth: keysIn("keys")}
	})
	h.Create(rival)
	mustHold(t, h.AwaitReason(rival, api.ReasonRouteConflict).Message, "are refused", "delete that Route to require auth")
	mustHold(t, h.AwaitReason(open, api.ReasonAuthUnavailable).Message, `"rival"`)
	await("report", http.StatusServiceUnavailable, api.ReasonAuthUnavailable, string(api.ReasonRouteConflict))

	// These issuers are no URLs, so nothing is fetched.
	const maxIssuers = 100
	var last *v1alpha1.Route
	for i := range maxIssuers + 1 {
		last = h.NewRoute(fmt.Sprintf("token-%03d", i), func(r *v1alpha1.Route) {
			r.Spec.Function = "echo"
			r.Spec.Auth = &v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: r.Name, Audience: "echo", SecretName: "keys"}}
		})
		h.Create(last)
	}
	h.AwaitReason(last, api.ReasonOverBudget)
	await(last.Name, http.StatusServiceUnavailable, api.ReasonAuthUnavailable, string(api.ReasonOverBudget))
	await("elsewhere", http.StatusNotFound, api.ReasonFunctionNotFound, "")

	h.Delete(rival)
	h.AwaitReason(open, api.ReasonFunctionNotFound)
	await("report", http.StatusNotFound, api.ReasonFunctionNotFound, "")
}

func TestRouteWithAHostSaysThatAnotherNamespaceTakesSomeOfItsPaths(t *testing.T) {
	t.Parallel()
	first, h := harness.New(t), harness.New(t)
	login := first.NewRoute("login")
	first.Create(login)
	first.AwaitReason(login, api.ReasonFunctionNotFound)
	h.Create(h.NewFunction("site", "none", answersOK))
	created, err := h.Try("simmer", "route", "create", "site", "--function=site", "--host", h.Host(), "--prefix", "/"+first.Namespace)
	h.Must(err)
	mustHold(t, created.Stderr, "an earlier Route of another namespace")
}
