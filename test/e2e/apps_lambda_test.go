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
			local, _ := h.RunLocally(dir, nil)
			checkLambdaProject(t, h, local, "")

			prefix := h.Path(project.Name)
			h.Simmer("function", "create", project.Name, "--env", project.Runtime, "--code", dir, "--prefix", prefix)
			checkLambdaProject(t, h, h.Service(), prefix)
			chosen := "with the interface lambda,"
			if project == lambdaapps.Go {
				chosen = "with the interface lambda-v1," // It takes the first format's type.
			}
			awaitOutput(h, chosen, "function", "describe", project.Name)
			awaitOutput(h, "greeting Ada", "function", "logs", project.Name)

			if project == lambdaapps.Python {
				h.Simmer("trigger", "create", "tick", "--function", project.Name, "--schedule", "@every 1s")
				awaitOutput(h, "woken by Scheduled Event", "function", "logs", project.Name)
				h.Simmer("trigger", "delete", "tick")
			}
		})
	}
}

func checkLambdaProject(t *testing.T, h *harness.Harness, at harness.Endpoint, prefix string) {
	t.Helper()
	call := func(request harness.Request) harness.Response {
		got, err := at.Do(t.Context(), request)
		h.Must(err)
		return got
	}
	first := call(harness.Request{Path: prefix + "/greeting?name=Ada"})
	if first.Status != http.StatusOK || !strings.HasPrefix(first.Body, "Hello, Ada, from ") || !strings.HasSuffix(first.Body, " at "+prefix+"/greeting") {
		t.Errorf("got %s, want a greeting", first)
	}
	wantAnswer(t, call(harness.Request{Path: prefix + "/greeting", Header: http.Header{"Cookie": first.Header["Set-Cookie"]}}), http.StatusOK, first.Body)

	const picture = "\x89PNG\r\n\x1a\n\x00\xff"
	put := harness.Request{Method: http.MethodPut, Path: prefix + "/", Header: http.Header{"Content-Type": {"image/png"}}, Body: picture}
	wantAnswer(t, call(put), http.StatusOK, picture)

	if got := call(harness.Request{Method: http.MethodPost, Path: prefix + "/", Body: "{}"}); got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "use GET") {
		t.Errorf("got %s, want the handler's own 400", got)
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
