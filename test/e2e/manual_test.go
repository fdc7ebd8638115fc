//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"simmer.dev/simmer/internal/testutil/manualtest"
	"simmer.dev/simmer/test/internal/harness"
)

// A reader types what a page says, in a folder that stands for the repository's root, with the
// test's namespace as the current one. Two things are changed: public images become the dev
// cluster's, and routes move below /NAMESPACE, since all namespaces share the router's paths.
type reader struct {
	*harness.Harness
	t         *testing.T
	dir       string
	adapt     *strings.Replacer
	variables []string
}

// newReader takes the variables, as NAME=VALUE, that the page asks its reader to set.
func newReader(t *testing.T, h *harness.Harness, variables ...string) *reader {
	t.Helper()
	changes := []string{"python:3.13-slim", h.Image(harness.Python), "redis:8", os.Getenv("REDIS_IMAGE")}
	for _, beforePath := range []string{"--route ", "--route '", "--path ", " path: ", "$SIMMER_ROUTER"} {
		changes = append(changes, beforePath+"/", beforePath+h.Path(""))
	}
	r := &reader{Harness: h.For(t), t: t, dir: t.TempDir(), adapt: strings.NewReplacer(changes...)}
	for _, name := range manualtest.Files(t, "examples") {
		r.save(name, manualtest.ReadFile(t, name))
	}

	kubeconfig, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	r.Must(err)
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = h.Namespace
	kubeconfigFile := filepath.Join(r.dir, ".dev/kubeconfig")
	r.Must(clientcmd.WriteToFile(*kubeconfig, kubeconfigFile))
	r.save(".dev/env", "") // Its variables are set already.
	r.variables = slices.Concat(variables, []string{"KUBECONFIG=" + kubeconfigFile, "SIMMER_ROUTER=" + h.Service().URL("")})
	return r
}

func (r *reader) save(name, text string) {
	file := filepath.Join(r.dir, name)
	r.Must(os.MkdirAll(filepath.Dir(file), 0o700))
	r.Must(os.WriteFile(file, []byte(r.adapt.Replace(text)), 0o600))
}

// run returns what a terminal would show in the namespace "default".
func (r *reader) run(script string) string {
	r.t.Helper()
	shell := []string{"bash", "-euo", "pipefail", "-c", "exec 2>&1\n" + r.adapt.Replace(script)}
	output, err := r.Try("env", slices.Concat([]string{"--chdir", r.dir}, r.variables, shell)...)
	if err != nil {
		r.t.Fatalf("%v%s", err, output.Stdout)
	}
	return strings.NewReplacer(r.Path(""), "/", r.Namespace, "default").Replace(output.Stdout)
}

// readsStatus matches the commands whose output may lag behind a call.
var readsStatus = regexp.MustCompile(`^(kubectl get|simmer (logs|\w+ (list|describe|history))) `)

// follow saves the blocks that name a file, runs the commands, and compares what they print
// with what the page shows. It returns what the blocks that show no output printed.
func (r *reader) follow(blocks ...manualtest.Block) string {
	r.t.Helper()
	var printed strings.Builder
	for _, block := range blocks {
		switch {
		case block.File != "":
			r.save(block.File, block.Text)
		case block.Language == "sh":
			printed.WriteString(r.run(block.Text))
		}
		for _, step := range block.Steps() {
			check := func() error {
				if got := r.run(step.Command); !step.Shows(got) {
					return fmt.Errorf("%s: %sprints\n%s\nbut the page shows\n%s", block.Where, step.Command, got, step.Output)
				}
				return nil
			}
			if readsStatus.MatchString(strings.TrimSpace(step.Command) + " ") {
				r.Eventually("the page is right", check)
			} else if err := check(); err != nil {
				r.t.Error(err)
			}
		}
	}
	return printed.String()
}

func (r *reader) followPage(name string) string {
	r.t.Helper()
	blocks := manualtest.Read(r.t, name).Blocks
	if !slices.ContainsFunc(blocks, func(b manualtest.Block) bool { return b.Script() != "" }) {
		r.t.Fatalf("%s has no commands", name)
	}
	return r.follow(blocks...)
}

func TestQuickStart(t *testing.T) {
	t.Parallel()
	newReader(t, harness.New(t)).followPage("docs/guides/quick-start.md")
}

// Its other blocks make a cluster or install Simmer, which other tests do.
func TestReadmeMakesAPoolAndAFunction(t *testing.T) {
	t.Parallel()
	h := harness.New(t, func(namespace *corev1.Namespace) { namespace.Labels = nil }) // Its pods run as root.
	blocks := manualtest.Read(t, "README.md").Blocks
	at := slices.IndexFunc(blocks, func(b manualtest.Block) bool { return strings.HasPrefix(b.Text, "source .dev/env") })
	if at < 0 {
		t.Fatal("the README has no block for the dev cluster")
	}
	if got := newReader(t, h).follow(blocks[at]); !strings.HasSuffix(got, "Hello, world!\n") {
		t.Errorf("the commands printed\n%s", got)
	}
}

func TestManifestsInTheManualAreAdmitted(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	var manifests []string
	for _, page := range manualtest.Pages(t) {
		for _, block := range page.Blocks {
			if block.Language == "yaml" && strings.HasPrefix(block.Text, "apiVersion:") {
				manifests = append(manifests, strings.ReplaceAll(block.Text, "namespace: team", "namespace: "+h.Namespace))
			}
		}
	}
	file := filepath.Join(t.TempDir(), "manual.yaml")
	h.Must(os.WriteFile(file, []byte(strings.Join(manifests, "---\n")), 0o600))
	h.Kubectl("create", "--dry-run=server", "--validate=strict", "--filename", file)
}

// The tests of test/docs/generate check that the definitions describe every field. This checks that descriptions reach kubectl.
func TestKubectlExplainsEachKind(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for field, want := range map[string]string{
		"sfn.spec.scaling": "maxInstances is", "routes.spec": "keepPrefix ", "triggers.spec.nats": "subject ",
		"spol.spec.limits": "timeout ", "invocations.spec": "function names",
	} {
		got := h.Kubectl("explain", field, "--api-version=simmer.dev/v1alpha1")
		if !strings.Contains(got, "\n    "+want) || strings.Contains(got, "<no description>") {
			t.Errorf("kubectl explain %s lacks a description:\n%s", field, got)
		}
	}
}
