//go:build unix

package local_test

import (
	"os"
	"path/filepath"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/origintest"
)

func TestFailedCompileIsShownAndSurvived(t *testing.T) {
	u := newUser(t, origintest.TypeScript)
	u.run("--debug", "--", "node", "--inspect=127.0.0.1:0")
	u.gets("/?name=Ada", "Hello, Ada!")
	u.getsError("GET", "/", 500, api.ReasonFunctionError, "")
	u.sees(`src/lib/greet\.ts:4:`)

	u.save("src/lib/greet.ts", "\nexport const greet = ;")
	u.sees(`cannot load my-project: compile TypeScript: src/lib/greet\.ts:2:`)
	u.getsError("GET", "/", 500, api.ReasonBuildFailed, "src/lib/greet.ts:2:")

	u.save("src/lib/greet.ts", `export const greet = (): string => "mended";`)
	u.sees("loaded local/my-project revision 3")
	u.gets("/", "mended")
	if _, err := os.Stat(filepath.Join(u.dir, "src/index.js")); err == nil {
		t.Error("the project itself was compiled, and not a copy")
	}
}

func TestBuildScriptRunsOnEachSaveWithTheProjectsTools(t *testing.T) {
	u := newUser(t, files{
		".simmerignore":          "node_modules/",
		"package.json":           `{"scripts": {"build": "bake"}, "devEngines": {"packageManager": {"name": "pnpm"}}}`,
		"node_modules/.bin/bake": "#!/bin/sh\necho \"module.exports = () => '$(cat word)'\" >index.js",
		"word":                   "first",
	})
	u.must(os.Chmod(filepath.Join(u.dir, "node_modules/.bin/bake"), 0o755))
	u.run()
	u.gets("/", "first")
	u.save("word", "second")
	u.sees("loaded local/my-project revision 2")
	u.gets("/", "second")
}

func TestGoRunsForEachCallUnderCGI(t *testing.T) {
	u := newUser(t, origintest.GoServer)
	u.run("--handler", "cgi:")
	u.gets("/?name=Ada", "Hello, Ada!")
	u.sees("from main .* the handler begins with cgi:")
}

func TestCommandSeesTheProjectsPackages(t *testing.T) {
	u := newUser(t, files{"api.py": "import fastapi\napp = fastapi.FastAPI()\napp.get('/')(lambda: 'served')"})
	u.must(os.Symlink(origintest.Installed("python-apps"), filepath.Join(u.dir, ".venv")))
	u.run("--command", "uvicorn api:app --port $PORT")
	u.gets("/", "served")
}

func TestLoadTimeoutSaysWhatWasAwaited(t *testing.T) {
	u := newUser(t, files{"Procfile": "web: sleep 600"})
	u.run("--load-timeout", "2s")
	u.getsError("GET", "/", 500, api.ReasonLoadTimeout, "$PORT")
}
