package operate_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/cmd/simmer/internal/check"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestCheckExitsByTheWorstOutcome(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Write([]byte(`{"gitVersion": "v1.34.0"}`))
	}))
	defer server.Close()
	// It has no status, which is a warning.
	f := commandtest.New(t, commandtest.NewFunction("hello"))
	f.UseServer(server.URL)
	only := func(name string) string {
		return "check --omit " + strings.Join(slices.DeleteFunc(check.Names(), func(other string) bool { return other == name }), ",")
	}

	f.Run(0, only("kubernetes")+" --fail-on skip -o json").Prints("{", `"status": "passed",`, `"checks": [`, "{",
		`"name": "kubernetes",`, `"claim": "Kubernetes is 1.30 or later",`, `"status": "passed"`, "}", "]", "}")
	f.Run(0, only("resources"))
	f.Run(clierr.ExitCheckFailed, only("resources")+" --fail-on warning").Says("did not pass: resources")
	f.Run(0, only("versions")+" --fail-on warning")
	f.Run(clierr.ExitCheckFailed, only("versions")+" --fail-on skip")
	f.Run(clierr.ExitCheckFailed, only("components")).Says("did not pass: components")

	f.Run(clierr.ExitUsage, "check --omit certs").Says(`there is no check "certs"`, "certificates")
	f.Run(clierr.ExitUsage, "check --timeout 0").Says("above 0")
	server.Close()
	f.Run(clierr.ExitFailure, "check").Prints().Says("reach the cluster")
}
