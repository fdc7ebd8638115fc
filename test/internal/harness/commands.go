package harness

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// go test starts in test/e2e.
const repositoryRoot = "../.."

// Output is what a program printed.
type Output struct{ Stdout, Stderr string }

// Try runs a program in the repository's root, and gives up after twice Patience.
// simmer and kubectl default to the test's namespace, and helm to Simmer's.
func (h *Harness) Try(program string, args ...string) (Output, error) {
	switch program {
	case "simmer", "kubectl":
		args = slices.Concat([]string{"--namespace", h.Namespace}, args)
	case "helm":
		args = slices.Concat([]string{"--namespace", SystemNamespace}, args)
	}
	ctx, cancel := context.WithTimeout(h.Context(), 2*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = repositoryRoot
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return Output{stdout.String(), stderr.String()}, err
}

// Run is Try for a program that must succeed. It returns the standard output.
func (h *Harness) Run(program string, args ...string) string {
	h.t.Helper()
	output, err := h.Try(program, args...)
	h.Must(err)
	return output.Stdout
}

// Simmer runs the CLI.
func (h *Harness) Simmer(args ...string) string {
	h.t.Helper()
	return h.Run("simmer", args...)
}

// Kubectl runs kubectl.
func (h *Harness) Kubectl(args ...string) string {
	h.t.Helper()
	return h.Run("kubectl", args...)
}

// Helm runs helm.
func (h *Harness) Helm(args ...string) string {
	h.t.Helper()
	return h.Run("helm", args...)
}

// describeFailure logs what is needed to understand a failure once the namespace is gone.
func (h *Harness) describeFailure() {
	if !h.t.Failed() || h.described {
		return
	}
	h.described = true
	const maxLines = 80
	show := func(title string, keep func(line string) bool, args ...string) {
		output, _ := h.Try("kubectl", append(args, "--request-timeout=10s")...) // Its complaint is shown instead.
		lines := slices.Collect(strings.Lines(output.Stdout))
		if keep != nil {
			lines = slices.DeleteFunc(lines, func(line string) bool { return !keep(line) })
		}
		h.t.Logf("%s:\n%s%s", title, strings.Join(lines[max(0, len(lines)-maxLines):], ""), output.Stderr)
	}
	const status = `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.status}{"\n"}{end}`
	show("Pods", nil, "get", "pods", "--output=wide", "--show-labels")
	show("Status", nil, "get", "functions.simmer.dev,routes.simmer.dev,triggers.simmer.dev", "--output", status)
	show("Events", nil, "events")
	show("Pool logs", nil, "logs", "--selector=simmer.dev/environment", "--all-containers", "--prefix", "--tail=15", "--ignore-errors")
	show("Simmer's pods", nil, "get", "pods", "--namespace", SystemNamespace, "--output=wide")
	show("Simmer's logs", func(line string) bool {
		return strings.Contains(line, h.Namespace) || strings.Contains(line, `"level":"error"`)
	}, "logs", "--namespace", SystemNamespace, "--selector=app.kubernetes.io/name=simmer", "--prefix", "--tail=-1",
		"--ignore-errors", "--since-time", h.started.Format(time.RFC3339))
}
