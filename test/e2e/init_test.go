//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/pythonapps"
)

func TestNewProjectsDeployAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, name := range runtimes.TemplateNames() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.New(t)
			runtime, _ := runtimes.LookupTemplate(name)
			h.Create(h.NewPool("pool", harness.Runtime(runtime.Name), 1))
			dir := filepath.Join(t.TempDir(), "hello")
			h.Simmer("init", dir, "--template", name)
			create := []string{"function", "create", "hello", "--env", "pool", "--code", dir, "--prefix", h.Path("hello")}
			switch name {
			case "go": // The pool has BusyBox alone.
				create = append(create, "--build-image", os.Getenv("GO_IMAGE"))
			case "fastapi":
				create = append(create, "--build-env", "PIP_INDEX_URL="+h.Serve(pythonapps.Index()), "--build-env", "PIP_TRUSTED_HOST="+h.NodeAddress())
			}
			h.Simmer(create...)

			response := h.Call(harness.Request{Path: h.Path("hello") + "?name=Ada"})
			if response.Status != http.StatusOK || !strings.Contains(response.Body, "Hello, Ada!") {
				t.Fatalf("got %d %q, want a greeting", response.Status, response.Body)
			}
			if jobs := h.Kubectl("get", "jobs", "--output", "name"); strings.TrimSpace(jobs) != "" && name == runtime.Name {
				t.Errorf("the project was built, by %s", jobs)
			}
			mark := "[" + response.Header.Get(api.HeaderRequestID) + "] "
			if name == "go" {
				mark = "" // A server's output is not marked.
			}
			log := h.KeepLogs(h.AwaitInstances("hello", 1))
			h.Eventually("the log names the function and the call", func() error {
				for _, want := range []string{"loaded " + h.Namespace + "/hello revision ", mark + "greeting Ada"} {
					if got := log(); !strings.Contains(got, want) {
						return fmt.Errorf("it lacks %q:\n%s", want, got)
					}
				}
				return nil
			})
		})
	}
}
