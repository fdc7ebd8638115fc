//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func withGo(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = os.Getenv("GO_IMAGE") }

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

// The pools' images have no uv, pnpm or yarn. Each project is deployed without its packages, as from Git.
func TestBuildsTakeLockFiles(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Create(h.NewPool("python", harness.Python, 1))
	h.Create(h.NewPool("node", harness.Node, 2))
	for manager, pool := range map[string]string{origintest.UV: "python", origintest.PNPM: "node", origintest.Yarn: "node", origintest.YarnBerry: "node"} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			h, index := h.For(t), origintest.NewToolIndex(t)
			dir := origintest.Locked(t, manager, h.Serve(index), manager == origintest.PNPM)
			index.Release("dial", "1.1.0")
			origintest.Write(t, dir, origintest.Files{".simmerignore": "node_modules/"})
			home := t.TempDir() // Yarn Berry's user has it on PATH.
			h.Must(os.Symlink(origintest.Installed("build-tools/yarnpkg-cli-dist/bin/yarn.js"), filepath.Join(home, "yarn")))
			get, _ := deployAndRun(t, h, manager, pool, dir, "HOME="+home, "PATH="+home+":"+os.Getenv("PATH"))
			if deployed, local := get(""); deployed.Body != "dial 1.0.0" || local.Body != "dial 1.0.0 and linter" {
				t.Errorf("the cluster says %q, and simmer run %q; want the locked version, and the dev dependency only here", deployed.Body, local.Body)
			}
		})
	}
	t.Run("installed", func(t *testing.T) {
		t.Parallel()
		h := h.For(t)
		dir := origintest.Locked(t, origintest.PNPM, h.Serve(origintest.NewToolIndex(t)), false)
		h.Simmer("function", "create", "installed", "--env", "node", "--code", dir, "--prefix", h.Path("installed"))
		if answer := h.Get(h.Path("installed")); answer != "dial 1.0.0 and linter" {
			t.Errorf("the function says %q, and so was not run as it is", answer)
		}
		if job := h.Kubectl("get", "function", "installed", "--output", "jsonpath={.status.source.job}"); job != "" {
			t.Errorf("it was built, by %s", job)
		}
	})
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
		h.Create(h.NewPool("go", harness.Exec, 1, withGo))
		get, _ := deployAndRun(t, h, "go", "go", origintest.Write(t, t.TempDir(), origintest.GoServer))
		deployed, local := get("?name=Ada")
		greets(t, deployed, local)
	})
}
