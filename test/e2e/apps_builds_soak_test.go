//go:build e2e && soak

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

// The pools' images have no uv, pnpm or yarn. Each project is deployed without its packages, as from Git.
func TestSoakBuildsTakeLockFiles(t *testing.T) {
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
	t.Run("pyproject", func(t *testing.T) {
		t.Parallel()
		h, index := h.For(t), origintest.NewToolIndex(t)
		dir := origintest.Locked(t, origintest.UV, h.Serve(index), false)
		h.Must(os.Remove(filepath.Join(dir, "uv.lock")))
		index.Release("dial", "1.1.0")
		h.Simmer("function", "create", "pyproject", "--env", "python", "--code", dir, "--prefix", h.Path("pyproject"))
		if answer := h.Get(h.Path("pyproject")); answer != "dial 1.1.0" {
			t.Errorf("with no lock the function says %q, want the newest version", answer)
		}
	})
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
