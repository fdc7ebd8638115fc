//go:build unix

package source

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/internal/testutil/origintest"
)

// pnpmWorkspace returns the root of one, laid out as pnpm does it.
func pnpmWorkspace(t *testing.T, links map[string]string) string {
	const store = "node_modules/.pnpm/"
	root := origintest.Write(t, filepath.Join(t.TempDir(), "my work"), origintest.Files{
		"packages/fn/index.js":                      `console.log(require("dep"), require("@shop/lib"))`,
		"packages/lib/package.json":                 `{"dependencies": {"@x/deep": "2"}, "devDependencies": {"tool": "1"}}`,
		"packages/lib/index.js":                     `module.exports = "lib with " + require("@x/deep")`,
		"packages/other/index.js":                   "not wanted",
		store + "dep@1/node_modules/dep/index.js":   `module.exports = "dep with " + require("@x/deep")`,
		store + "x@1/node_modules/@x/deep/index.js": `module.exports = 1`,
		store + "x@2/node_modules/@x/deep/index.js": `module.exports = 2`,
		store + "tool@1/node_modules/tool/index.js": "not wanted",
		"../private/key":                            "not wanted",
	})
	maps.Copy(links, map[string]string{
		"packages/fn/node_modules/dep":       "../../../" + store + "dep@1/node_modules/dep",
		"packages/fn/node_modules/@shop/lib": filepath.Join(root, "packages/lib"), // As on Windows.
		"packages/lib/node_modules/@x/deep":  "../../../../" + store + "x@2/node_modules/@x/deep",
		"packages/lib/node_modules/tool":     "../../../" + store + "tool@1/node_modules/tool",
		store + "dep@1/node_modules/@x/deep": "../../../x@1/node_modules/@x/deep",
	})
	for link, target := range links {
		link = filepath.Join(root, link)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestLinksIntoAWorkspaceAreFollowed(t *testing.T) {
	placed := filepath.Join(t.TempDir(), "placed")
	root := pnpmWorkspace(t, map[string]string{})
	_, err := Place(t.Context(), filepath.Join(root, "packages/fn"), placed)
	if err := errors.Join(err, os.RemoveAll(root)); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("node", filepath.Join(placed, "index.js")).CombinedOutput(); string(out) != "dep with 1 lib with 2\n" {
		t.Errorf("the function says %s (%v)", out, err)
	}
	if out, _ := exec.Command("grep", "-rl", "not wanted", placed).Output(); len(out) > 0 {
		t.Errorf("the source has %s", out)
	}
}

func TestOtherLinksThatLeadOutAreRefused(t *testing.T) {
	for link, target := range map[string]string{
		"packages/fn/node_modules/key": "../../../../private",
		"packages/fn/node_modules/all": "../../..",
		"packages/fn/other":            "../other",
	} {
		_, err := Read(t.Context(), filepath.Join(pnpmWorkspace(t, map[string]string{link: target}), "packages/fn"), "")
		if err == nil || !strings.Contains(err.Error(), "outside the source") {
			t.Errorf("with %s, got %v", link, err)
		}
	}
}

func TestGeneratedProjectIsPackedWithoutWhatItsToolsLeave(t *testing.T) {
	code, err := Read(t.Context(), origintest.Write(t, t.TempDir(), origintest.Files{
		"main.py": "a", "env/settings.py": "a", ".venv/a": "a", "venv/pyvenv.cfg": "a", "venv/lib/a.py": "a",
		"node_modules/.cache/a": "a", ".next/cache/a": "a", "tsconfig.tsbuildinfo": "a", ".git/HEAD": "a",
	}), "")
	if files := code.Source.Files; err != nil || len(files) != 2 || files["env/settings.py"] == "" {
		t.Errorf("got %q and %v", files, err)
	}
}

func TestCompiledFileThatIsOlderThanItsSourceIsNamed(t *testing.T) {
	for compiled, files := range map[string]origintest.Files{
		"index.js": {"index.js": "a", "index.ts": "a"},
		"shop":     {"shop": "\x7fELF", "go.mod": "a", "main.go": "a"},
	} {
		dir := origintest.Write(t, t.TempDir(), files)
		for age, want := range map[time.Duration]int{time.Hour: 1, -time.Hour: 0} {
			err := os.Chtimes(filepath.Join(dir, compiled), time.Time{}, time.Now().Add(-age))
			code, readErr := Read(t.Context(), dir, "")
			if err := errors.Join(err, readErr); err != nil || strings.Count(strings.Join(code.Warnings, ""), compiled+" is older") != want {
				t.Errorf("with a %s that is %v old, got %q and %v", compiled, age, code.Warnings, err)
			}
		}
	}
}
