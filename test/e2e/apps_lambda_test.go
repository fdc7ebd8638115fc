//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/lambdaapps"
)

func TestLambdaProjectsRunUnchanged(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for _, project := range lambdaapps.All {
		h.Create(h.NewPool(project.Runtime, harness.Runtime(project.Runtime), 1))
	}
	for _, project := range lambdaapps.All {
		t.Run(project.Name, func(t *testing.T) {
			h, dir := h.For(t), project.Make(t)
			check := func(at harness.Endpoint, prefix string) {
				t.Helper()
				got, err := at.Do(t.Context(), harness.Request{Path: prefix + "/greeting?name=Ada"})
				h.Must(err)
				if got.Status != http.StatusOK || !strings.HasPrefix(got.Body, "Hello, Ada, from ") || !strings.HasSuffix(got.Body, " at "+prefix+"/greeting") ||
					got.Header.Get("Set-Cookie") != "name=Ada" {
					t.Errorf("got %s with %v", got, got.Header)
				}
				got, err = at.Do(t.Context(), harness.Request{Method: http.MethodPost, Path: prefix + "/", Body: "{}"})
				h.Must(err)
				if got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "use GET") {
					t.Errorf("got %s, want the handler's own 400", got)
				}
			}
			local, _ := h.RunLocally(dir, nil)
			check(local, "")

			prefix := h.Path(project.Name)
			h.Simmer("function", "create", project.Name, "--env", project.Runtime, "--code", dir, "--prefix", prefix)
			check(h.Service(), prefix)
			awaitOutput(h, "with the interface lambda", "function", "describe", project.Name)
			awaitOutput(h, "greeting Ada", "function", "logs", project.Name)

			if project == lambdaapps.Python {
				h.Simmer("trigger", "create", "tick", "--function", project.Name, "--schedule", "@every 1s")
				awaitOutput(h, "woken by Scheduled Event", "function", "logs", project.Name)
				h.Simmer("trigger", "delete", "tick")
			}
		})
	}
}

func awaitOutput(h *harness.Harness, want string, args ...string) {
	h.Eventually("simmer "+strings.Join(args, " ")+" shows "+want, func() error {
		if got := h.Simmer(args...); !strings.Contains(got, want) {
			return fmt.Errorf("it shows %q", got)
		}
		return nil
	})
}
