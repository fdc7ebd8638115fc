//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

func TestDevFollowsEachSaveAndCleansUp(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("snakes", harness.Python, 2)
	file := filepath.Join(t.TempDir(), "greeter.py")
	save := func(code string) { h.Must(os.WriteFile(file, []byte(code), 0o600)) }
	greeting := func(word string) string {
		return fmt.Sprintf("def main(context):\n    print('said %s')\n    return f'%[1]s {context.params}'\n", word)
	}

	save(greeting("hello"))
	dev := h.Start("dev", file, "--port", "0", "--route", h.Path("{name}"))
	local := harness.Endpoint(dev.Await(`Serving greeter-dev at http://([^/]+)/`))
	answers := func(want string) {
		t.Helper()
		got, err := local.Do(h.Context(), harness.Request{Path: h.Path("Ada")})
		want += " {'name': 'Ada'}"
		if err != nil || got.Body != want {
			t.Fatalf("got %v, %v; want %q\n%s", got, err, want, dev.Output())
		}
	}
	dev.Await("Ready in")
	answers("hello")
	dev.Await("said hello")

	save("def main(:\n")
	dev.Await(`(?s)SyntaxError.*Waiting for the next save`)
	answers("hello")

	save(greeting("welcome"))
	dev.Await("Ready in")
	answers("welcome")
	dev.Await("said welcome")

	dev.Stop(syscall.SIGHUP)
	if left := h.Kubectl("get", "functions.simmer.dev,routes.simmer.dev", "--output=name"); left != "" {
		t.Errorf("dev left behind %s", left)
	}

	h.Function("kept", "snakes", harness.Files{"main.py": greeting("old")})
	dev = h.Start("dev", file, "--port", "0", "--name", "kept")
	dev.Await("Ready in")
	dev.Stop(os.Interrupt)
	if got := h.Simmer("function", "invoke", "kept"); !strings.HasPrefix(got, "welcome") {
		t.Errorf("a function that existed before dev answers %q", got)
	}
}
