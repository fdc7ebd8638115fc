//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// The README's steps, but with the label before the annotation: the first pods
// then keep ending, and must not be held against the pool once it is corrected.
func TestPlainRootDeploymentBecomesAPool(t *testing.T) {
	t.Parallel()
	h := harness.New(t, func(namespace *corev1.Namespace) { namespace.Labels = nil })
	injected := h.Kubectl("run", "check", "--image=none", "--labels", api.LabelEnvironment+"=check", "--dry-run=server",
		"--output=jsonpath={.spec.initContainers[*].name}")
	if injected != api.FetcherName {
		t.Errorf("a dry run injects %q", injected)
	}

	h.Kubectl("create", "deployment", "mine", "--image", h.Image(harness.Python), "--", "python3")
	h.Kubectl("label", "deployment", "mine", api.LabelEnvironment+"=mine")
	early := h.NewFunction("early", "mine", answersOK)
	h.Create(early)
	h.AwaitReason(early, api.ReasonProtocolMismatch)
	h.Kubectl("annotate", "deployment", "mine", api.AnnotationRuntime+"=python")

	h.Simmer("function", "create", "hi", "--env", "mine", "--code", "examples/hello/hello.py", "--route", h.Path("hi"))
	if got, want := h.Get(h.Path("hi")), "Hello, world!\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The demo works in the default namespace, and replaces what an earlier one left there.
func TestDemoRuns(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	t.Cleanup(func() {
		h.Run("kubectl", "delete", "--namespace=default", "--ignore-not-found", "deployment/python", "deployment/node",
			"function/hello", "function/hello-node")
	})
	output := h.Run("env", "SIMMER_ROUTER="+h.Service().URL(""), "test/demo")
	if got := strings.Count(output, "Hello, world!   (cold: "); got != 2 {
		t.Errorf("the demo shows %d cold starts, want 2:\n%s", got, output)
	}
}
