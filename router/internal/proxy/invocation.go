package proxy

import (
	"context"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
	"simmer.dev/simmer/router/internal/routes"
)

// directoryLag is how long a call waits for this router to hear of a new function.
// A Route is Ready only once all routers have it, but nothing says so of a Function.
const directoryLag = time.Second

// ServeInvocation serves a caller who has proved to hold inv. It reaches only
// the function that inv names, through the route that it names or through none.
func (h *Handler) ServeInvocation(w http.ResponseWriter, r *http.Request, inv *v1alpha1.Invocation) {
	h.handle(w, r, publicPort, inv)
}

func (c *call) invoke() *failure {
	if time.Now().After(invocation.Expiry(c.invocation)) {
		return &failure{api.ReasonUnauthorized, "the Invocation has expired; if it is new, the router's clock differs from the API server's"}
	}
	if c.invocation.Spec.Route != "" {
		return c.serveRoute()
	}
	if isControlPath(c.path) {
		return controlPath
	}
	c.resolveClient()
	if failed := c.reserve(c.invocation.Namespace); failed != nil {
		return failed
	}
	var function *metav1.ObjectMeta
	if wait.PollUntilContextTimeout(c.r.Context(), directoryLag/50, directoryLag, true, func(context.Context) (bool, error) {
		function = c.Directory.Function(types.NamespacedName{Namespace: c.invocation.Namespace, Name: c.invocation.Spec.Function})
		return function != nil, nil
	}) != nil {
		return &failure{api.ReasonFunctionNotFound, "the function does not exist"}
	}
	return c.dispatch(function, c.newUpstreamRequest(function, c.path, c.copyEndToEnd(c.reserved()...)))
}

// invocationAllows reports whether inv is good for route, which may be nil.
func invocationAllows(inv *v1alpha1.Invocation, route *routes.Route) bool {
	if route == nil || route.Namespace != inv.Namespace || route.Name != inv.Spec.Route {
		return false
	}
	functions := route.Spec.Functions()
	return len(functions) == 1 && functions[0] == inv.Spec.Function
}
