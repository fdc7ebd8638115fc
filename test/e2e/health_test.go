//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestHealthChecksCallNoFunctionAndTakeNoPath(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)
	h.Function("mirror", "python", harness.Files{"main.py": mirror})
	h.Route("mirror", func(route *v1alpha1.Route) { route.Spec.Host, route.Spec.Path, route.Spec.Prefix = h.Host(), "", "/" })

	probe := h.Replica(harness.Router).Spec.Containers[0].ReadinessProbe.HTTPGet.Path
	for _, host := range []string{h.Host(), "203.0.113.1"} {
		if got := h.Call(harness.Request{Host: host, Path: probe}); got.Status != http.StatusOK || got.Body != "" {
			t.Errorf("%s%s: got %s, want an empty 200", host, probe, got)
		}
	}
	if instances := h.Instances("mirror"); len(instances) > 0 {
		t.Errorf("a health check started %s", instances[0].Name)
	}
	for _, path := range []string{"/healthz", "/readyz", "/.healthz"} {
		mustHold(t, h.Call(harness.Request{Host: h.Host(), Path: path}).Body, "GET "+path+" ")
	}
}
