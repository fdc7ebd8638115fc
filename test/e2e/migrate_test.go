//go:build e2e

package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

const cliIncomplete = 7

// fissionObject is one of Fission's objects, given its spec in YAML's flow style.
func fissionObject(kind, name, spec string, args ...any) string {
	return fmt.Sprintf("---\n{apiVersion: fission.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, fmt.Sprintf(spec, args...))
}

// fissionEnvironment passes Pod Security only if both its container and its podspec are carried over.
func fissionEnvironment(name string, version int, image, builderImage string) string {
	return fissionObject("Environment", name, `version: %d, poolsize: 1, TerminationGracePeriod: 5, builder: {image: %q}, runtime: {image: %q,
  container: {securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}},
  podspec: {securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
    Containers: [{name: %q, env: [{name: MERGED, value: "yes"}]}]}}`, version, builderImage, image, name)
}

// fissionFunction is a package, a function and a trigger of one name.
func fissionFunction(h *harness.Harness, name, archive, handler, more string) string {
	return fissionObject("Package", name, "%s", archive) +
		fissionObject("Function", name, "package: {functionName: %q, packageref: {name: %s}}, %s", handler, name, more) +
		fissionObject("HTTPTrigger", name, "relativeurl: %s, method: GET, functionref: {type: name, name: %s}", h.Path(name), name)
}

func literalArchive(content string) string {
	return "deployment: {type: literal, literal: " + base64.StdEncoding.EncodeToString([]byte(content)) + "}"
}

func fissionProject(t *testing.T, h *harness.Harness, files harness.Files) string {
	dir := t.TempDir()
	for name, content := range files {
		h.Must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		h.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func wantAnswers(t *testing.T, h *harness.Harness, answers map[string]string) {
	t.Helper()
	for name, want := range answers {
		if got := h.Get(h.Path(name)); got != want {
			t.Errorf("%s answers %.80q, want %.80q", name, got, want)
		}
	}
}

// remoteFunctions serves one function's code at a URL and another's from a registry, and returns their specs.
func remoteFunctions(t *testing.T, h *harness.Harness) string {
	code := "def tell():\n    return 'from a URL'\n"
	files := h.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, code) }))
	download := fmt.Sprintf("deployment: {type: url, url: '%s/raw?file=1', checksum: {type: sha256, sum: '%x'}}", files, sha256.Sum256([]byte(code)))

	plain := origintest.Registry(t, h.NodeAddress())
	digest := origintest.Push(t, plain+"/shop:1", origintest.Image(t, origintest.Files{"app/answer.txt": "from an image"}))
	origintest.Push(t, plain+"/shop:1", origintest.Image(t, origintest.Files{"app/answer.txt": "from where the tag moved"}))
	front, authority := h.ServeTLS(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: plain}))
	registry := strings.TrimPrefix(front, "https://")
	h.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "pull"}, Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{
		corev1.DockerConfigJsonKey: origintest.DockerConfig(registry, origintest.Password), "ca.crt": authority,
	}})
	image := fmt.Sprintf("deployment: {type: oci, oci: {image: '%s/shop:1', digest: %q, subPath: /app, imagePullSecrets: [{name: pull}]}}", registry, digest)

	return fissionFunction(h, "url", download, "anything.tell", "environment: {name: python}") +
		fissionFunction(h, "oci", image, "answer.txt", "environment: {name: text}")
}

func TestMigrateSpecsFolder(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "keys"}, StringData: map[string]string{"word": "sesame"}})

	var large bytes.Buffer
	packer := zip.NewWriter(&large)
	noise := make([]byte, 600<<10)
	rand.Read(noise)
	for name, content := range map[string][]byte{"answer.txt": []byte("from an upload"), "model": noise} {
		entry, err := packer.Create(name)
		h.Must(err)
		_, err = entry.Write(content)
		h.Must(err)
	}
	h.Must(packer.Close())

	bundle := strings.Repeat("one file, too large for a manifest\n", 20_000)

	specs := filepath.Join(fissionProject(t, h, harness.Files{
		"specs/fission-deployment-config.yaml": "{apiVersion: fission.io/v1, kind: DeploymentConfig, name: shop, uid: a}",
		"specs/environments.yaml": fissionEnvironment("text", 3, h.Image(harness.Fission), h.Image(harness.Python)) +
			fissionEnvironment("python", 3, h.Image(harness.Python), ""),
		"specs/folder.yaml": "{kind: ArchiveUploadSpec, name: folder, include: ['src/*']}\n" +
			fissionFunction(h, "folder", "deployment: {url: 'archive://folder'}", "b.txt", "environment: {name: text}"),
		"specs/large.yaml": "{kind: ArchiveUploadSpec, name: large, include: [large.zip]}\n" +
			fissionFunction(h, "large", "deployment: {url: 'archive://large'}", "answer.txt", "environment: {name: text}"),
		"specs/lone.yaml": fissionFunction(h, "lone", literalArchive(bundle), "", "environment: {name: text}"),
		"specs/secret.yaml": fissionFunction(h, "secret",
			literalArchive(fmt.Sprintf("def tell():\n    return open('/secrets/%s/keys/word').read()\n", h.Namespace)),
			"anything.tell", "environment: {name: python}, secrets: [{name: keys}]"),
		"specs/built.yaml": "{kind: ArchiveUploadSpec, name: built, include: ['raw/*']}\n" +
			fissionFunction(h, "built", "source: {url: 'archive://built'}, buildcmd: python3 build.py", "", "environment: {name: text}"),
		"specs/remote.yaml": remoteFunctions(t, h),
		"specs/events.yaml": fissionObject("TimeTrigger", "tick", "cron: '@every 1s', functionref: {name: secret}") +
			fissionObject("KubernetesWatchTrigger", "services", "type: service, functionref: {name: secret}") +
			fissionObject("HTTPTrigger", "split", "relativeurl: %s, functionref: {type: function-weights, functionweights: {folder: 50, large: 50}}", h.Path("split")) +
			fissionObject("MessageQueueTrigger", "orders", "mqtkind: fission, topic: orders, functionref: {name: secret}"),
		"raw/text":     "from a builder",
		"raw/build.py": "import os, shutil\nshutil.copy(os.environ['SRC_PKG'] + '/text', os.environ['DEPLOY_PKG'])\n",
		// A deployment archive is never built, and this one could not be.
		"src/a.txt": "a", "src/b.txt": "from a folder", "src/requirements.txt": "./absent",
		"large.zip": large.String(),
	}), "specs")

	migrate := []string{"migrate", "-f", specs, "--runtime", "python=python"}
	h.Simmer(append(migrate, "--apply")...)
	wantAnswers(t, h, map[string]string{
		"folder": "from a folder", "large": "from an upload", "lone": bundle, "secret": "sesame", "built": "from a builder",
		"url": "from a URL", "oci": "from an image",
	})

	answers := map[string]bool{}
	for range 100 {
		answers[h.Get(h.Path("split"))] = true
	}
	if len(answers) != 2 || !answers["from a folder"] || !answers["from an upload"] {
		t.Errorf("the weighted route answers %v, want both functions", answers)
	}
	h.Kubectl("create", "service", "clusterip", "watched", "--clusterip=None")
	for _, name := range []string{"tick", "services"} {
		trigger := &v1alpha1.Trigger{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: name}}
		h.Eventually("the trigger "+name+" has called its function", func() error {
			if err := h.Refresh(trigger); err != nil || trigger.Status.LastDelivery != nil {
				return err
			}
			return fmt.Errorf("its status is %+v", trigger.Status)
		})
	}
	// The connector's image cannot be pulled here, so another pod of the namespace posts to its address.
	endpoint := h.Kubectl("get", "deployment", "orders-connector", `--output=jsonpath={..env[?(@.name=="HTTP_ENDPOINT")].value}`)
	h.Eventually("a message reaches the queue's function", func() error {
		pods := h.Instances("secret")
		if len(pods) == 0 {
			return errors.New("no pod is labelled yet")
		}
		output, err := h.Try("kubectl", "exec", pods[0].Name, "--container=python", "--", "python3", "-c",
			"import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1], b'{}').read().decode())", endpoint)
		if err == nil && output.Stdout != "sesame\n" {
			err = fmt.Errorf("it answers %q", output.Stdout)
		}
		return err
	})

	if again := h.Simmer(append(migrate, "--apply")...); strings.Count(again, "unchanged") != 24 {
		t.Errorf("a second run printed\n%s", again)
	}
	if _, err := h.Try("simmer", "migrate", "-f", specs, "--apply"); err == nil || !strings.Contains(err.Error(), "exists with another spec") {
		t.Errorf("a run that would change a pool: %v", err)
	}
	out := filepath.Join(t.TempDir(), "out")
	h.Simmer(append(migrate, "--output-dir", out)...)
	h.Kubectl("apply", "--dry-run=server", "--recursive", "--filename", out)
}

// It is not parallel: while Fission's kinds exist, "kubectl get functions" means Fission's.
func TestMigrateLiveObjects(t *testing.T) {
	h, platform := harness.New(t), harness.New(t)
	var definitions strings.Builder
	for kind, shortNames := range map[string]string{"Environment": "", "Package": "pkg", "Function": "fn", "HTTPTrigger": "", "Novelty": ""} {
		fmt.Fprintf(&definitions, `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.fission.io}
spec:
  group: fission.io
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss, shortNames: [%[3]s]}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind), kind, shortNames)
	}
	shared := "environment: {name: old, namespace: " + platform.Namespace + "}"
	dir := fissionProject(t, h, harness.Files{
		"definitions.yaml": definitions.String(),
		"platform.yaml":    fissionEnvironment("old", 1, h.Image(harness.Fission), ""),
		"team.yaml": fissionObject("Novelty", "new", "") +
			fissionFunction(h, "plain", literalArchive("on a copied pool"), "", shared+", requestsPerPod: 3, concurrency: 7") +
			fissionFunction(h, "once", literalArchive("on a fresh pod"), "", shared+", onceOnly: true") +
			fissionFunction(h, "steady", literalArchive("on its own pool"), "",
				shared+", resources: {limits: {memory: 96Mi}}, InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 1, MaxScale: 2}}"),
	})
	cache := "--cache-dir=" + t.TempDir() // No other test's kubectl must remember these kinds.
	file := func(name string) string { return "--filename=" + filepath.Join(dir, name) }
	h.Kubectl("apply", cache, file("definitions.yaml"))
	t.Cleanup(func() { h.Kubectl("delete", cache, file("definitions.yaml")) })
	h.Kubectl("wait", cache, "--for=condition=Established", file("definitions.yaml"))
	h.Eventually("Fission's kinds are served", func() error {
		_, err := h.Try("kubectl", "apply", cache, file("team.yaml"))
		return err
	})
	platform.Kubectl("apply", cache, file("platform.yaml"))

	output, err := h.Try("simmer", "migrate", "--from-cluster", "--apply")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != cliIncomplete ||
		!strings.Contains(output.Stderr, "Not carried over (1):\n  Novelty "+h.Namespace+"/new") {
		t.Fatalf("want the unknown kind reported, and nothing else lost; got %v", err)
	}
	wantAnswers(t, h, map[string]string{"plain": "on a copied pool", "steady": "on its own pool"})
	if pod := h.AwaitInstances("steady", 1)[0]; !strings.HasPrefix(pod.Name, "old-steady-") || pod.Spec.Containers[0].Resources.Limits.Memory().String() != "96Mi" {
		t.Errorf("the newdeploy function runs in %s, limited to %v", pod.Name, pod.Spec.Containers[0].Resources.Limits)
	}
	if env := h.AwaitInstances("plain", 1)[0].Spec.Containers[0].Env; !slices.Contains(env, corev1.EnvVar{Name: "MERGED", Value: "yes"}) {
		t.Errorf("the runtime has the variables %v, want the one under the podspec's Containers", env)
	}
	once := harness.Request{Path: h.Path("once")}
	if pods := served(t, h.Call(once), h.Call(once)); len(pods) != 2 {
		t.Errorf("two calls to a onceOnly function ran on %v", pods)
	}
	if pods := platform.Pods(nil); len(pods) > 0 {
		t.Errorf("the environment's own namespace got %d pods", len(pods))
	}
	if scaling := getFunction(h, "plain").Spec.Scaling; *scaling.Concurrency != 3 || scaling.MaxInstances != 7 {
		t.Errorf("requestsPerPod 3 and concurrency 7 became %d calls for each of %d instances", *scaling.Concurrency, scaling.MaxInstances)
	}

	exported := fissionProject(t, h, harness.Files{
		"platform.yaml": platform.Kubectl("get", cache, "environments.fission.io", "--output=yaml"),
		"team.yaml":     h.Kubectl("get", cache, "packages.fission.io,functions.fission.io,httptriggers.fission.io", "--output=yaml"),
	})
	if again := h.Simmer("migrate", "-f", exported, "--apply"); strings.Count(again, "unchanged") != 8 {
		t.Errorf("the same objects, exported, gave\n%s", again)
	}

	for name, want := range map[string]string{"fn": "fission.io", "functions": "fission.io", "sfn": "simmer.dev"} {
		output, err := h.Try("kubectl", "get", cache, name, "plain", "--output=name")
		if err != nil || output.Stdout != "function."+want+"/plain\n" || output.Stderr != "" {
			t.Errorf("kubectl get %s: %+v, %v; want the Function of %s", name, output, err, want)
		}
	}
}
