//go:build e2e && soak

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
	"simmer.dev/simmer/test/internal/lambdaapps"
	"simmer.dev/simmer/test/internal/nodeapps"
	"simmer.dev/simmer/test/internal/pythonapps"
)

func TestSoakAppsInNode(t *testing.T) {
	testNodeProjects(t, slices.DeleteFunc(slices.Clone(nodeapps.All), func(p nodeapps.Project) bool { return slices.Contains(oneOfEachNodeShape, p) }))
}

func TestSoakAppsFromAFlaskFactory(t *testing.T) {
	testPythonApps(t, pythonApp{pythonapps.FlaskFactory, "notes/__init__.py:create_app()", "wsgi", func(s *pythonSite) {
		mustHold(s.t, s.get(s.find(s.follow("/7/done"), styleSheetLink)), "teal")
	}})
}

func TestSoakAppsInOtherLanguages(t *testing.T) {
	testServers(t, map[string]string{
		"php":  "php -S 127.0.0.1:$PORT index.php, with the interface server",
		"java": "java Main.java, with the interface server",
	})
}

func TestSoakAppsOfBareASGIRunUnderHypercorn(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Create(h.NewPool("python", harness.Python, 1))
	dir := origintest.Write(t, t.TempDir(), origintest.Files{
		"requirements.txt": "--index-url " + h.Serve(pythonapps.Index()) + "\n--trusted-host " + h.NodeAddress() + "\nhypercorn\n",
		"main.py": `async def app(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": scope["root_path"].encode()})
`})
	h.Simmer("function", "create", "bare", "--env", "python", "--code", dir, "--prefix", h.Path("bare"))
	wantAnswer(t, h.Call(harness.Request{Path: h.Path("bare/page")}), http.StatusOK, h.Path("bare"))
}

func TestSoakAppsWithABootstrapOrAProcfileRunInInterpretersPools(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for runtime, files := range map[harness.Runtime]origintest.Files{
		harness.Python: {"Procfile": "web: python3 -m http.server --directory site $PORT", "site/index.html": "Hello"},
		harness.Node:   {"Procfile": "web: node site/serve.js", "site/serve.js": `require("http").createServer((_, res) => res.end("Hello")).listen(process.env.PORT);`},
	} {
		pool := string(runtime)
		h.Create(h.NewPool(pool, runtime, 1))
		deploy := func(name, dir string) (prefix string) {
			h.Simmer("function", "create", name, "--env", pool, "--code", dir, "--prefix", h.Path(name))
			return h.Path(name)
		}
		checkLambdaProject(t, h, h.Service(), deploy("bootstrap-"+pool, lambdaapps.Go.Make(t)))
		wantAnswer(t, h.Call(harness.Request{Path: deploy("procfile-"+pool, origintest.Write(t, t.TempDir(), files)) + "/"}), http.StatusOK, "Hello")
	}
}

// make soak loads the images.
func TestSoakAppsRunOnPython314AndDistrolessNode(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1, harness.WithImage("localhost/python-3.14:dev"))
	path := publish(h, "annotated", "python", "", harness.Files{"main.py": `import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from absent import Context

def main(context: Context) -> str:
    return "%d.%d" % sys.version_info[:2]
`})
	wantAnswer(t, h.Call(harness.Request{Path: path}), http.StatusOK, "3.14")

	h.Pool("node", harness.Node, 1, harness.WithImage("localhost/distroless:dev"))
	path = publish(h, "distroless", "node", "", harness.Files{
		"index.js": `module.exports = () => require("child_process").execFileSync("node", ["--print", "process.execPath"]);`,
	})
	wantAnswer(t, h.Call(harness.Request{Path: path}), http.StatusOK, "/nodejs/bin/node\n")
}
