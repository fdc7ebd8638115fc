//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"simmer.dev/simmer/test/internal/harness"
)

func TestFunctionFlushesWhenItIsUnloaded(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	flushed := newInbox(h, func(string) string { return "" })
	sources := map[harness.Runtime]harness.Files{
		harness.Python: {"main.py": fmt.Sprintf(`import atexit, urllib.request
buffer = []
flush = lambda: urllib.request.urlopen(%q, "".join(buffer).encode())
flush()  # The first request is slow, and a hook has 2 seconds.
atexit.register(flush)
def main(): buffer.append("from python"); return "ok"
`, flushed.URL)},
		harness.Node: {"index.js": fmt.Sprintf(`let buffer = "";
process.on("SIGTERM", () => require("node:http").request(%q, { method: "POST" }, () => process.exit()).end(buffer));
module.exports = () => { buffer += "from node"; return "ok"; };
`, flushed.URL)},
	}
	for runtime, files := range sources {
		name := string(runtime)
		h.Create(h.NewPool(name, runtime, 1))
		h.Create(h.NewFunction(name, name, files, idleFor(time.Second)))
	}
	for runtime := range sources {
		h.AwaitRollout(h.NewPool(string(runtime), runtime, 1))
		h.Get(h.Route(string(runtime)).Spec.Path)
	}
	flushed.await(h, "from python")
	flushed.await(h, "from node")
}
