//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func TestBuilds(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// A quota refuses any container that lacks one of these values.
	h.Kubectl("create", "quota", "team", "--hard=requests.cpu=20,limits.cpu=50,requests.memory=20Gi,limits.memory=50Gi")
	withResources := func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("256Mi")},
		}
	}
	h.Create(h.NewPool("python", harness.Python, 2, withResources))
	h.Create(h.NewPool("node", harness.Node, 1, withResources))
	for name, test := range map[string]func(*testing.T, *harness.Harness){
		"pip builds once for two functions, and a failure leaves them serving":   testPipBuild,
		"npm installs a native module":                                           testNPMBuild,
		"a command says what keeps it from running, and makes one file":          testCommandBuild,
		"a build has root where a Policy allows it, its resources and a timeout": testRootBuild,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h.For(t))
		})
	}
}

func testPipBuild(t *testing.T, h *harness.Harness) {
	index := origintest.NewIndex(t)
	url := strings.Replace(h.Serve(origintest.Guard(index)), "//", "//"+origintest.User+":"+origintest.Password+"@", 1) + "/simple/"
	h.Kubectl("create", "secret", "generic", "index", "--from-literal=PIP_INDEX_URL="+url, "--from-literal=PIP_TRUSTED_HOST="+h.NodeAddress())
	// This is what "pip freeze > requirements.txt" writes in PowerShell.
	requirements, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# Ours\r\noracle==1.0.0\r\n")
	h.Must(err)
	files := origintest.Files{
		"requirements.txt": requirements,
		"shop.py":          "import oracle\ndef main():\n    return str(oracle.answer)\ndef twice():\n    return str(2 * oracle.answer)\n",
	}
	twice := h.NewFunction("twice", "python", nil, func(f *v1alpha1.Function) {
		f.Spec.Handler, f.Spec.Source.Archive = "shop.twice", origintest.Zip(t, files)
		f.Spec.Build = &v1alpha1.Build{EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "index"}}}}}
	})
	once := twice.DeepCopy()
	once.Name, once.Spec.Handler = "once", ""
	for _, function := range []*v1alpha1.Function{once, twice} {
		h.Create(function)
		h.Create(h.NewRoute(function.Name))
	}
	h.AwaitReason(once, api.ReasonReady)
	h.AwaitReason(twice, api.ReasonReady)
	awaitAnswer(h, "once", "42")
	awaitAnswer(h, "twice", "84")
	if downloads := index.Wheels.Load(); downloads != 1 {
		t.Errorf("pip downloaded the package %d times for two functions, want once", downloads)
	}

	files["requirements.txt"] = "\ufefforacle==2.0.0\r\n"
	complaint := failing(t, h, "function", "update", "once", "--code", origintest.Write(t, t.TempDir(), files))
	mustHold(t, complaint, "Log of Job", "No matching distribution found for oracle==2.0.0", string(api.ReasonBuildFailed), "keeps serving")
	message := h.AwaitReason(once, api.ReasonBuildFailed).Message
	mustHold(t, message, "No matching distribution found")
	if strings.Contains(complaint+message, origintest.Password) {
		t.Errorf("the index's password shows in:\n%s\n%s", complaint, message)
	}
	if answer := h.Get(h.Path("once")); answer != "42" {
		t.Errorf("after a failed build the function says %q, want 42", answer)
	}
}

func testNPMBuild(t *testing.T, h *harness.Harness) {
	code := origintest.Write(t, t.TempDir(), origintest.Files{
		"package.json": "\ufeff" + `{"dependencies": {"oracle": "1"}}` + "\r\n",
		"index.js":     `module.exports = async () => ({ status: 200, body: require("oracle").answer + process.env.UNIT });`,
	})
	// The index holds npm up until the CLI has shown that it runs, which only a streamed log can.
	shown, show := context.WithCancel(t.Context())
	defer show()
	index := origintest.NewIndex(t)
	registry := h.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-shown.Done()
		index.ServeHTTP(w, r)
	}))
	create := exec.CommandContext(t.Context(), "simmer", "--namespace", h.Namespace, "function", "create", "npm", "--env", "node", "--route", h.Path("npm"),
		"--code", code, "--set-env", "UNIT=km", "--build-env", "npm_config_registry="+registry+"/npm/", "--wait-timeout", (2 * harness.Patience).String())
	stderr, err := create.StderrPipe()
	h.Must(err)
	h.Must(create.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stderr, &log)); lines.Scan(); {
		if strings.Contains(lines.Text(), "install --omit=dev") {
			show()
		}
	}
	if err := create.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, &log)
	}
	mustHold(t, log.String(), "added 1 package")
	awaitAnswer(h, "npm", "42km")
}

func testCommandBuild(t *testing.T, h *harness.Harness) {
	h.Kubectl("create", "secret", "generic", "signing", "--from-literal=key="+origintest.Password)
	const script = `import os
print("the key is", open("/secrets/signing/key").read())
source = open(os.environ["SRC_PKG"]).read()
open(os.environ["DEPLOY_PKG"], "w").write(source.replace("WORD", os.environ["WORD"]))`
	function := h.NewFunction("command", "python", harness.Files{"hello.py": pythonSaying("WORD")}, func(f *v1alpha1.Function) {
		f.Spec.Build = &v1alpha1.Build{
			Command:         []string{"python3", "-c", script},
			Env:             []v1alpha1.EnvVar{{Name: "WORD", Value: "$(HOME) $$"}},
			Secrets:         []v1alpha1.Mount{{Name: "signing", MountPath: "signing"}},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))},
		}
	})
	h.Create(function)
	h.Create(h.NewRoute("command"))
	mustHold(t, h.AwaitReason(function, api.ReasonPodCreationFailed).Message, "violates PodSecurity")
	superseded := []string{function.Status.Source.Job}

	h.Update(function, func() { function.Spec.Build.SecurityContext, function.Spec.Build.Image = nil, "localhost/missing:1" })
	mustHold(t, h.AwaitReason(function, api.ReasonImagePullFailed).Message, "localhost/missing:1")
	superseded = append(superseded, function.Status.Source.Job)

	h.Update(function, func() { function.Spec.Build.Image = "" })
	h.AwaitReason(function, api.ReasonReady)
	awaitAnswer(h, "command", "$(HOME) $$")
	if name := function.Status.Source.Artifact.FileName; name != "hello.py" {
		t.Errorf("the result is the file %q, want hello.py", name)
	}
	mustHold(t, h.Kubectl("logs", "job/"+function.Status.Source.Job, "--container", api.JobBuild), "the key is [redacted]")
	h.Eventually("the superseded Jobs are gone", func() error {
		if left := h.Kubectl(append([]string{"get", "jobs", "--ignore-not-found", "--output=name"}, superseded...)...); left != "" {
			return fmt.Errorf("there is still %s", left)
		}
		return nil
	})
}

// It has a namespace of its own, where Pod Security allows root, and runs no pod but the build's.
func testRootBuild(t *testing.T, _ *harness.Harness) {
	h := harness.New(t, func(n *corev1.Namespace) { n.Labels["pod-security.kubernetes.io/enforce"] = "baseline" })
	awaitViolations(h, createPolicy(t, h, "builds: {allowRoot: true}"))
	h.Create(h.NewPool("shell", harness.Exec, 0))
	// cgroup v2 and v1 keep the limit in different files.
	const script = `echo "user $(id -u) has $(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null) bytes"; sleep 600`
	function := h.NewFunction("endless", "shell", harness.Files{"main.sh": "true"}, func(f *v1alpha1.Function) {
		f.Spec.Build = &v1alpha1.Build{
			Command:         []string{"sh", "-c", script},
			Timeout:         &metav1.Duration{Duration: 3 * time.Second},
			Resources:       &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("200Mi")}},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))},
		}
	})
	h.Create(function)
	mustHold(t, h.AwaitReason(function, api.ReasonBuildTimeout).Message,
		"did not finish within 3s; raise spec.build.timeout", fmt.Sprintf("user 0 has %d bytes", 200<<20))
}
