//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func TestUnclearShapeFailsWithItsChoicesUntilOneIsGiven(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for runtime, source := range map[harness.Runtime]origintest.Files{
		harness.Python: {"main.py": `def main(data, context): return {"statusCode": 201, "body": f"{data['httpMethod']} {'rawPath' in data}"}`},
		harness.Node: {"index.js": `const reply = (data) => ({ statusCode: 201, body: data.httpMethod + ("rawPath" in data ? " True" : " False") });
exports.handler = async (data, extra) => reply(data);`},
	} {
		name := string(runtime)
		h.Create(h.NewPool(name, runtime, 1))
		_, err := h.Try("simmer", "function", "create", name, "--env", name, "--code", origintest.Write(t, t.TempDir(), source), "--prefix", h.Path(name))
		mustHold(t, fmt.Sprint(err), "spec.interface", "websocket", "lambda")

		h.Simmer("function", "update", name, "--interface", "lambda-v1")
		wantAnswer(t, h.Call(harness.Request{Path: h.Path(name)}), http.StatusCreated, "GET False")
		const chosen = "with the interface lambda-v1, because spec.interface says so"
		awaitOutput(h, chosen, "function", "describe", name)
		first, _, _ := strings.Cut(h.Kubectl("logs", h.AwaitInstances(name, 1)[0].Name), "\n")
		mustHold(t, first, chosen)
	}
}
