//go:build unix

package compile

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyTheCLIAndTheBuildLinkTheCompiler(t *testing.T) {
	t.Parallel()
	const module = "simmer.dev/simmer/"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"cmd/simmer-server", module+"cmd/simmer-supervisor", module+"fetcher-sidecar").Output()
	if err != nil || !strings.Contains(string(out), module+"internal/source/prepare\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	if strings.Contains(string(out), "/esbuild/") {
		t.Error("a component that runs all the time links esbuild")
	}
}
