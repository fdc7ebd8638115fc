//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestReadyMeansThatTheCodeLoadsAndRuns(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	u := cliUser{h, t}
	h.Pool("pool", harness.Python, 2)
	function := h.NewFunction("app", "pool", harness.Files{"main.py": "def main(:\n"}, harness.LoadedAtDeploy)
	h.Create(function)
	h.Route("app")
	h.AwaitReason(function, api.ReasonSyntaxError)
	u.sees(u.fails(cliNotReady, "fn", "update", "app", "--code", u.file("main.py", "import left_pad\n")), "ModuleNotFound")

	h.Simmer("fn", "update", "app", "--code", u.file("main.py", `import os
def main(context):
    if "exit" in context.query:
        os._exit(1)
    return "alive"
`))
	h.Kubectl("wait", "function/app", "--for=condition=Ready", "--timeout=0")
	h.Must(h.Refresh(function))
	if function.Status.LastLoadedRevision != function.Status.LatestRevision {
		t.Fatalf("the function is Ready with the status %+v", function.Status)
	}

	// More calls may come before poolctl has heard of the third crash.
	crashes := 0
	h.Eventually("calls are refused", func() error {
		response := h.Call(harness.Request{Path: h.Path("app") + "?exit=1"})
		if response.Reason() == api.ReasonInstanceLost {
			crashes++
			return fmt.Errorf("%d have ended the process", crashes)
		}
		refused(t, response, http.StatusServiceUnavailable, api.ReasonCrashLoop)
		return nil
	})
	if crashes < 3 || crashes > 6 {
		t.Errorf("the back-off began after %d crashes, want 3 or a few more", crashes)
	}
	h.AwaitReason(function, api.ReasonCrashLoop)

	h.Eventually("good calls end the crash loop", func() error {
		if response := h.Call(harness.Request{Path: h.Path("app")}); response.Body != "alive" {
			return fmt.Errorf("got %s", response)
		}
		_, err := h.Try("kubectl", "wait", "function/app", "--for=condition=Ready", "--timeout=0")
		return err
	})
}
