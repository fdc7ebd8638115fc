//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestNewProjectsDeployAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, runtime := range []harness.Runtime{harness.Python, harness.Node, harness.Exec} {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			h.Pool("pool", runtime, 1)
			dir := filepath.Join(t.TempDir(), "hello")
			h.Simmer("init", dir, "--runtime", string(runtime))
			h.Simmer("function", "create", "hello", "--env", "pool", "--code", dir, "--route", h.Path("hello"))

			response := h.Call(harness.Request{Path: h.Path("hello") + "?name=Ada"})
			if response.Status != http.StatusOK || !strings.Contains(response.Body, "Hello, Ada!") {
				t.Fatalf("got %d %q, want a greeting", response.Status, response.Body)
			}
			if jobs := h.Kubectl("get", "jobs", "--output", "name"); strings.TrimSpace(jobs) != "" {
				t.Errorf("the project was built, by %s", jobs)
			}
			log := h.KeepLogs(h.AwaitInstances("hello", 1))
			h.Eventually("the log names the function and the call", func() error {
				for _, want := range []string{"loaded " + h.Namespace + "/hello revision ", "[" + response.Header.Get(api.HeaderRequestID) + "] greeting Ada"} {
					if got := log(); !strings.Contains(got, want) {
						return fmt.Errorf("it lacks %q:\n%s", want, got)
					}
				}
				return nil
			})
		})
	}
}
