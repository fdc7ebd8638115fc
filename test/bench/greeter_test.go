//go:build e2e

package bench

import (
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

const greeting = "Hello, world!\n"

// A greeter is the hello-world function of one language.
type greeter struct {
	language     string
	runtime      harness.Runtime
	file, source string
}

var greeters = []greeter{
	{"Python", harness.Python, "hello.py", `def main(): return "Hello, world!\n"`},
	{"Node", harness.Node, "hello.js", `module.exports = async () => ({ status: 200, body: "Hello, world!\n" });`},
}

// environment names the greeter's pool.
func (g greeter) environment() string { return string(g.runtime) }

// deploy creates a Function, which no pod loads until it is called, and its Route.
func (g greeter) deploy(h *harness.Harness, round int, changes ...func(*v1alpha1.Function)) (*v1alpha1.Function, harness.Request) {
	// No instance is reaped in the middle of a later round.
	keep := func(f *v1alpha1.Function) { f.Spec.Scaling.IdleTimeout = &metav1.Duration{Duration: time.Hour} }
	function := h.Function(fmt.Sprintf("hello-%d", round), g.environment(), harness.Files{g.file: g.source}, append(changes, keep)...)
	return function, harness.Request{Path: h.Route(function.Name).Spec.Path}
}

// greet makes one call on a new connection, and checks the answer.
func greet(ctx context.Context, at harness.Endpoint, request harness.Request) error {
	response, err := at.DoOnce(ctx, request)
	if err == nil && (response.Status != http.StatusOK || response.Body != greeting) {
		return fmt.Errorf("GET %s: got %s, want 200 %q", request.Path, response, greeting)
	}
	return err
}
