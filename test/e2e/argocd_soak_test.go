//go:build e2e && soak

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

const argoFunction = `apiVersion: simmer.dev/v1alpha1
kind: Function
metadata: {name: app}
spec: {environment: pool, source: {files: {main.py: %q}}}
---
apiVersion: simmer.dev/v1alpha1
kind: Route
metadata: {name: app}
spec: {function: app, path: %s}
`

// Argo CD compares by server-side dry runs here, since those pass through the webhook.
const argoApplication = `apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  annotations: {argocd.argoproj.io/compare-options: "ServerSideDiff=true,IncludeMutationWebhook=true"}
spec:
  project: default
  source: {repoURL: "file://%s", path: .}
  destination: {server: "https://kubernetes.default.svc", namespace: %s}
  syncPolicy: {automated: {}}
`

func TestSoakArgoCDSeesALoadFail(t *testing.T) {
	h, argo := harness.New(t), harness.New(t)
	h.Pool("pool", harness.Python, 2)
	startArgoCD(t, argo)
	repository := origintest.NewRepository(t)
	repository.Commit(nil)
	argo.Kubectl("apply", "--filename", cliUser{argo, t}.file("shop.yaml", fmt.Sprintf(argoApplication, repository.Dir, h.Namespace)))

	push := func(code, health string) {
		t.Helper()
		commit := repository.Commit(origintest.Files{"app.yaml": fmt.Sprintf(argoFunction, code, h.Path("app"))})
		argo.Kubectl("annotate", "--overwrite", "application/shop", "argocd.argoproj.io/refresh=normal")
		want := regexp.MustCompile("^" + commit + " Synced " + health)
		argo.Eventually("Argo CD reports "+health, func() error {
			got := argo.Kubectl("get", "application/shop", `--output=jsonpath={.status.sync.revision} {.status.sync.status} {.status.health.status} `+
				`{.status.resources[?(@.kind=="Function")].health.message} {.status.conditions}`)
			if !want.MatchString(got) {
				return fmt.Errorf("it reports %s", got)
			}
			return nil
		})
	}
	push("def main(:\n", "Degraded SyntaxError: ")
	push("import left_pad\n", "Degraded ModuleNotFound: .*left_pad")
	push(pythonSaying("mended"), "Healthy ")
	wantAnswers(t, h, map[string]string{"app": "mended"})
	push("def main(:\n", "Degraded SyntaxError: .*keeps serving")
	wantAnswers(t, h, map[string]string{"app": "mended"})
}

// startArgoCD runs Argo CD's core on the node, with its settings in h's namespace.
func startArgoCD(t *testing.T, h *harness.Harness) {
	const definitions = "test/e2e/testdata/argocd-definitions.yaml"
	applyUntilTheEnd(t, h, definitions)
	h.Kubectl("wait", "--for=condition=Established", "--filename", definitions)
	h.Kubectl("create", "secret", "generic", "argocd-secret", "--from-literal=server.secretkey=unused")
	h.Kubectl("create", "configmap", "argocd-cm")
	h.Kubectl("label", "configmap/argocd-cm", "secret/argocd-secret", "app.kubernetes.io/part-of=argocd")
	h.Kubectl("patch", "configmap", "argocd-cm", "--patch-file", "manifests/argocd/health.yaml")

	dir := t.TempDir()
	start := func(component string, args ...string) *harness.Background {
		command := exec.Command("argocd", append(args, "--redis=127.0.0.1:16379")...)
		command.Env = append(command.Environ(), "ARGOCD_BINARY_NAME=argocd-"+component, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
			"TMPDIR="+dir, "ARGOCD_ASK_PASS_SOCK="+filepath.Join(dir, "ask"))
		return h.StartCommand(command)
	}
	h.StartCommand(exec.Command("redis-server", "--bind", "127.0.0.1", "--port", "16379", "--save", "")).Await("Ready to accept connections")
	start("repo-server", "--address=127.0.0.1", "--port=18081", "--metrics-address=127.0.0.1", "--metrics-port=0", "--disable-tls").Await("is listening on")
	start("application-controller", "--namespace", h.Namespace, "--repo-server=127.0.0.1:18081", "--repo-server-plaintext", "--metrics-port=0", "--persist-resource-health")
}
