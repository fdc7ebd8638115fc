//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

// test/cluster/package makes these, below the repository's root.
const (
	releaseDir     = ".dev/build/release"
	releaseVersion = "999.0.0"
	cliFromGit     = ".dev/build/simmer-from-git"
)

// An installedCLI is a copy of simmer outside the checkout. It is given a kubeconfig and nothing else.
type installedCLI struct {
	*harness.Harness
	t   *testing.T
	dir string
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

func (c installedCLI) runsHelloWorld(name string, flags ...string) {
	c.t.Helper()
	c.run("init", name, "--runtime=python")
	function := slices.Concat(flags, []string{"--namespace", c.Namespace, "function"})
	c.run(slices.Concat(function, []string{"create", name, "--env=python", "--code", name})...)
	mustHold(c.t, c.run(slices.Concat(function, []string{"invoke", name})...), "Hello, world!")
}

func TestInstallFromAReleaseAndFromGit(t *testing.T) {
	admin := harness.New(t)
	values := saveValues(t, admin)
	t.Cleanup(func() { installSimmer(admin, values) })
	h := harness.New(t)
	released, built := installedCLI{h, t, t.TempDir()}, installedCLI{h, t, t.TempDir()}

	pack := fmt.Sprintf("simmer_%s_linux_%s.tar.gz", releaseVersion, runtime.GOARCH)
	mustHold(t, h.Run("env", "--chdir", releaseDir, "sha256sum", "--check", "SHA256SUMS"),
		pack+": OK", "install.yaml: OK", "simmer-"+releaseVersion+".tgz: OK", "simmer-server_"+releaseVersion+".oci.tar: OK")
	mustHold(t, h.Run("cat", filepath.Join(releaseDir, "install.yaml")), "localhost/simmer-server:"+releaseVersion, "localhost/simmer-fetcher:"+releaseVersion)
	h.Run("tar", "--extract", "--directory", released.dir, "--file", filepath.Join(releaseDir, pack))
	h.Run("cp", cliFromGit, filepath.Join(built.dir, "simmer"))
	mustHold(t, released.run("version"), "simmer "+releaseVersion+" (go")
	mustHold(t, built.run("version"), "(from source")

	released.refuses("belongs to the Helm release simmer", "install", "--registry=localhost")
	released.refuses("belongs to the Helm release simmer", "uninstall")
	h.Helm("uninstall", "simmer", "--no-hooks")
	// An uninstall keeps its record, which would outrank the next install's version and values.
	forget := func() {
		h.Kubectl("delete", "configmap/simmer-install", "--namespace", harness.SystemNamespace, "--ignore-not-found")
	}
	forget()
	t.Cleanup(func() {
		released.run("uninstall")
		forget()
	})

	released.refuses("missing --registry", "install")
	released.refuses("the cluster has no such kind", "install", "--registry=localhost", "--set=monitoring.serviceMonitor.enabled=true")
	h.Kubectl("annotate", "namespace", h.Namespace, "helm.sh/resource-policy=keep")
	released.refuses("namespace/"+h.Namespace+" exists and is not Simmer's", "install", "--registry=localhost", "--set=krm.enabled=true,krm.podNamespace="+h.Namespace)
	small := "--set=readinessPeriodSeconds=1,router.shutdownDelay=0s,webhook.replicas=1,poolctl.replicas=1,router.replicas=1,triggers.replicas=1,builder.replicas=1"
	mustHold(t, released.run("install", "--registry=localhost", small, "--set=router.ingress.enabled=true"),
		"deployment.apps/simmer-router in simmer-system created", "ingress.networking.k8s.io/simmer-router in simmer-system created")

	released.run("--namespace", h.Namespace, "env", "create", "python", "--image", h.Image(harness.Python), "--runtime=python", "--replicas=2")
	released.runsHelloWorld("released")
	built.runsHelloWorld("built")
	mustHold(t, h.Kubectl("get", "pods", "--output=jsonpath={.items[*].spec.initContainers[*].image}"), "localhost/simmer-fetcher:"+releaseVersion)

	// The other values are remembered, so this changes one thing.
	changes := slices.DeleteFunc(slices.Collect(strings.Lines(released.run("install", "--set=router.ingress.enabled=false"))),
		func(line string) bool { return strings.HasSuffix(line, " unchanged\n") })
	if want := "ingress.networking.k8s.io/simmer-router in simmer-system deleted\n"; strings.Join(changes, "") != want {
		t.Errorf("installing again reported %q, want only %q", changes, want)
	}
	built.refuses("--allow-downgrade", "install")
	built.refuses("a cluster can have only one", "install", "--registry=localhost", "--simmer-namespace", h.Namespace)

	mustHold(t, built.run("uninstall", "--delete-data", "--dry-run"), "functions.simmer.dev deleted (dry run)", "namespace/simmer-system kept")
	mustHold(t, built.run("uninstall"), "deployment.apps/simmer-router in simmer-system deleted", "persistentvolumeclaim/simmer-store in simmer-system kept")
	awaitNoSimmer(h, "--namespace="+h.Namespace)
	mustHold(t, h.Kubectl("get", "functions", "--output=name"), "/released", "/built")
}
