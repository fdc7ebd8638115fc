//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

// deployAndRun gives a project to the cluster and to simmer run, with no flag but its route.
// It returns a function that gets a page from each, and one that returns what simmer run has said.
func deployAndRun(t *testing.T, h *harness.Harness, name, pool, dir string, env ...string) (get func(query string) (deployed, local harness.Response), output func() string) {
	t.Helper()
	h.Simmer("function", "create", name, "--env", pool, "--code", dir, "--prefix", h.Path(name))
	at, output := h.RunLocally(dir, env)
	return func(query string) (deployed, local harness.Response) {
		local, err := at.Do(h.Context(), harness.Request{Path: "/" + query, Host: "localhost"})
		h.Must(err)
		return h.Call(harness.Request{Path: h.Path(name) + "/" + query}), local
	}, output
}

func TestBuildsCompile(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	greets := func(t *testing.T, deployed, local harness.Response) {
		t.Helper()
		if deployed.Body != "Hello, Ada!" || local.Body != deployed.Body {
			t.Errorf("the cluster says %q, and simmer run %q; want a greeting", deployed.Body, local.Body)
		}
	}
	t.Run("TypeScript", func(t *testing.T) {
		t.Parallel()
		h := h.For(t)
		h.Create(h.NewPool("node", harness.Node, 1))
		dir := origintest.Write(t, t.TempDir(), origintest.TypeScript)
		get, output := deployAndRun(t, h, "typescript", "node", dir)
		deployed, local := get("?name=Ada")
		greets(t, deployed, local)

		log := h.KeepLogs(h.AwaitInstances("typescript", 1))
		if deployed, _ := get(""); deployed.Status != http.StatusInternalServerError {
			t.Errorf("a call that throws got %d", deployed.Status)
		}
		h.Eventually("each trace names the line of TypeScript", func() error {
			if both := log() + output(); !strings.Contains(log(), "src/lib/greet.ts:4:") || !strings.Contains(output(), "src/lib/greet.ts:4:") {
				return fmt.Errorf("the logs are:\n%s", both)
			}
			return nil
		})
	})
	t.Run("Go", func(t *testing.T) {
		t.Parallel()
		h := h.For(t)
		h.Create(h.NewPool("go", harness.Exec, 1, harness.WithImage(os.Getenv("GO_IMAGE"))))
		get, _ := deployAndRun(t, h, "go", "go", origintest.Write(t, t.TempDir(), origintest.GoServer))
		deployed, local := get("?name=Ada")
		greets(t, deployed, local)
	})
}
