//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

// An installedCLI is the simmer in dir. It is given a kubeconfig and nothing else.
type installedCLI struct {
	*harness.Harness
	t   *testing.T
	dir string
}

func cliOnPath(t *testing.T, h *harness.Harness) installedCLI {
	program, err := exec.LookPath("simmer")
	h.Must(err)
	return installedCLI{h, t, filepath.Dir(program)}
}

func (c installedCLI) try(args ...string) (harness.Output, error) {
	return c.Try("env", slices.Concat([]string{"--ignore-environment", "--chdir", c.dir, "KUBECONFIG=" + os.Getenv("KUBECONFIG"), "./simmer"}, args)...)
}

func (c installedCLI) run(args ...string) string {
	c.t.Helper()
	output, err := c.try(args...)
	c.Must(err)
	return output.Stdout
}

func (c installedCLI) refuses(want string, args ...string) {
	c.t.Helper()
	if output, err := c.try(args...); err == nil || output.Stdout != "" || !strings.Contains(output.Stderr, want) {
		c.t.Errorf("simmer %q: got %q, %v; want only a refusal with %q", args, output.Stdout, err, want)
	}
}

// changes installs, and expects the report to be want, apart from what is unchanged.
func (c installedCLI) changes(want string, flags ...string) {
	c.t.Helper()
	lines := slices.Collect(strings.Lines(c.run(append([]string{"install"}, flags...)...)))
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, " unchanged") })
	if got := strings.Join(lines, ""); got != want {
		c.t.Errorf("simmer install %q reported %q, want only %q", flags, got, want)
	}
}

// diagnoses installs something that cannot start, and expects to be told why.
func (c installedCLI) diagnoses(want string, flags ...string) {
	c.t.Helper()
	if output, err := c.try(append([]string{"install"}, flags...)...); err == nil || !strings.Contains(output.Stderr, want) {
		c.t.Errorf("simmer install %q: got %v, want a failure with %q", flags, err, want)
	}
}

func TestInstallAndHelmCarryOnFromEachOther(t *testing.T) {
	h := harness.New(t)
	cli := cliOnPath(t, h)
	values, pods := h.Helm("get", "values", "simmer"), podsOfSimmer(h)
	revision := strings.TrimSpace(h.Helm("get", "all", "simmer", "--template={{.Release.Version}}"))
	t.Cleanup(func() {
		h.Helm("rollback", "simmer", revision)
		h.Kubectl("rollout", "status", "deployment/simmer-builder", "--namespace", harness.SystemNamespace)
		mustKeepPods(t, h, pods)
		if got := h.Helm("get", "values", "simmer"); got != values {
			t.Errorf("after a rollback the values are\n%s\nwant\n%s", got, values)
		}
	})

	cli.refuses("a cluster can have only one", "install", "--registry=localhost", "--simmer-namespace", h.Namespace)
	cli.refuses("the cluster has no such kind", "install", "--set=monitoring.serviceMonitor.enabled=true")
	h.Kubectl("annotate", "namespace", h.Namespace, "helm.sh/resource-policy=keep")
	cli.refuses("namespace/"+h.Namespace+" exists and is not Simmer's", "install", "--set=krm.podNamespace="+h.Namespace)

	// Each program changes a field that the other has set, and helm does not force conflicts.
	const ingress = "ingress.networking.k8s.io/simmer-router in simmer-system"
	cli.changes(ingress+" created\n", "--set=router.ingress.enabled=true,router.ingress.annotations.by=simmer")
	h.Helm("upgrade", "simmer", "manifests/chart", "--reuse-values", "--set=router.ingress.annotations.by=helm")
	cli.changes(ingress+" updated (server dry run)\n", "--set=router.ingress.annotations.by=simmer", "--dry-run=server")

	// The builder's old pods stay, since the new one never starts.
	cli.diagnoses("simmer-builder cannot be scheduled", "--wait-timeout=2s",
		"--set-string=builder.resources.requests.cpu=1000,builder.resources.limits.cpu=1000")
	mustHold(t, h.Helm("get", "values", "simmer"), "by: helm")

	// Forgetting the last install's values is advised only where it would help.
	if output, _ := cli.try("install", "--set=misspelt=true"); !strings.Contains(output.Stderr, "'misspelt'") || strings.Contains(output.Stderr, "--reset-values") {
		t.Errorf("a misspelt value gave %q", output.Stderr)
	}
	h.Helm("upgrade", "simmer", "manifests/chart", "--reuse-values", "--skip-schema-validation", "--set=retired=true")
	cli.refuses("--reset-values", "install")
}

func podsOfSimmer(h *harness.Harness) []string {
	return strings.Fields(h.Kubectl("get", "pods", "--namespace", harness.SystemNamespace, "--field-selector=status.phase=Running", "--output=name"))
}

func mustKeepPods(t *testing.T, h *harness.Harness, before []string) {
	t.Helper()
	if now := podsOfSimmer(h); !slices.Equal(now, before) {
		t.Errorf("Simmer's pods were %q, and are now %q", before, now)
	}
}
