//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSources(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Create(h.NewPool("python", harness.Python, 3))
	h.Kubectl("create", "secret", "generic", "login", "--from-literal=username="+origintest.User, "--from-literal=password="+origintest.Password)
	for name, test := range map[string]func(*testing.T, *harness.Harness){
		"a branch is followed, and a rollback pins its commit":         testGitSource,
		"an image is pulled with a password, and pinned":               testOCISource,
		"a tag is fetched over ssh":                                    testSSHSource,
		"a download is checked, and trusts a private authority":        testURLSource,
		"a ConfigMap is followed, and a rollback restores its content": testConfigMapSource,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h.For(t))
		})
	}
}

func testGitSource(t *testing.T, h *harness.Harness) {
	repository := origintest.NewRepository(t)
	first := repository.Commit(origintest.Files{"api/main.py": pythonSaying("first"), "README.md": "A shop."})
	url := h.Serve(repository.Handler()) + origintest.RepositoryPath
	createFrom(h, "git", "--git", url, "--source-path", "api", "--source-secret", "login", "--git-poll", "5s")
	awaitAnswer(h, "git", "first")

	second := repository.Commit(origintest.Files{"api/main.py": pythonSaying("second")})
	awaitAnswer(h, "git", "second")
	mustHold(t, h.Simmer("function", "list", "-o", "wide"), "git@"+second[:12])
	mustHold(t, h.Simmer("function", "history", "git", "-o", "wide"), "git@"+first[:12], "git@"+second[:12])

	h.Simmer("function", "rollback", "git")
	if answer, ref := h.Get(h.Path("git")), getFunction(h, "git").Spec.Source.Git.Ref; answer != "first" || ref != first {
		t.Errorf("after the rollback the function says %q at %s, want first at %s", answer, ref, first)
	}
	if all := h.Kubectl("get", "functions,jobs,pods,events", "-o", "yaml"); strings.Contains(all, origintest.Password) {
		t.Error("the password shows in the namespace's objects")
	}
}

func testSSHSource(t *testing.T, h *harness.Harness) {
	repository := origintest.NewRepository(t)
	tagged := repository.Commit(origintest.Files{"main.py": pythonSaying("tagged")})
	repository.Git("tag", "--message=Release", "v1")
	repository.Commit(origintest.Files{"main.py": pythonSaying("later")})
	remote := repository.ServeSSH(h.NodeAddress())
	h.Kubectl("create", "secret", "generic", "deploy-key", "--from-literal=ssh-privatekey="+remote.PrivateKey, "--from-literal=known_hosts="+remote.KnownHosts)
	createFrom(h, "ssh", "--git", remote.URL, "--git-ref", "v1", "--source-secret", "deploy-key")
	if answer, resolved := h.Get(h.Path("ssh")), getFunction(h, "ssh").Status.Source.Resolved; answer != "tagged" || resolved != tagged {
		t.Errorf("the function says %q from %s, want tagged from %s", answer, resolved, tagged)
	}
}

func testOCISource(t *testing.T, h *harness.Harness) {
	registry := origintest.Registry(t, h.NodeAddress())
	image := registry + "/team/shop:1"
	digest := origintest.Push(t, image, origintest.Image(t, origintest.Files{"etc/motd": "", "app/main.py": pythonSaying("pulled")}))
	function := h.NewFunction("oci", "python", nil, func(f *v1alpha1.Function) {
		f.Spec.Source.OCI = &v1alpha1.OCISource{Image: image, Path: "/app", Insecure: true, PullSecrets: []corev1.LocalObjectReference{{Name: "pull"}}}
	})
	h.Create(function)
	mustHold(t, h.AwaitReason(function, api.ReasonSecretNotFound).Message, `"pull" not found`)
	h.Kubectl("create", "secret", "docker-registry", "pull", "--docker-server", registry, "--docker-username", origintest.User, "--docker-password", origintest.Password)
	h.AwaitReason(function, api.ReasonReady)

	origintest.Push(t, image, origintest.Image(t, origintest.Files{"app/main.py": pythonSaying("moved")}))
	h.Simmer("function", "update", "oci", "--timeout", "30s", "--route", h.Path("oci"))
	if answer, resolved := h.Get(h.Path("oci")), getFunction(h, "oci").Status.Source.Resolved; answer != "pulled" || resolved != digest {
		t.Errorf("after the tag moved the function says %q from %s, want pulled from %s", answer, resolved, digest)
	}
}

func testURLSource(t *testing.T, h *harness.Harness) {
	packed := origintest.TarGzip(t, origintest.Files{"shop-1.0/main.py": pythonSaying("downloaded")})
	mux := http.NewServeMux()
	var caller atomic.Value
	mux.HandleFunc("/shop.tgz", func(w http.ResponseWriter, r *http.Request) {
		caller.Store(netip.MustParseAddrPort(r.RemoteAddr).Addr().String())
		w.Write(packed)
	})
	server, authority := h.ServeTLS(origintest.Guard(mux))
	sum := fmt.Sprintf("%x", sha256.Sum256(packed))
	h.Kubectl("create", "secret", "generic", "files", "--from-literal=ca.crt="+authority,
		"--from-literal=username="+origintest.User, "--from-literal=password="+origintest.Password)

	mustHold(t, failing(t, h, "function", "create", "url", "--env", "python", "--route", h.Path("url"), "--url", server+"/missing.tgz", "--source-secret", "files"),
		string(api.ReasonSourceNotFound), "404")
	mustHold(t, failing(t, h, "function", "update", "url", "--url", server+"/shop.tgz", "--sha256", strings.Repeat("0", 64)),
		string(api.ReasonChecksumMismatch), sum)
	h.Simmer("function", "update", "url", "--sha256", sum)
	awaitAnswer(h, "url", "downloaded")
	for _, component := range []harness.Component{harness.Webhook, harness.Poolctl, harness.Router, harness.Store, harness.Builder} {
		for _, pod := range h.Replicas(component) {
			// From the node's address, any pod could have called.
			if from := caller.Load(); from == pod.Status.PodIP || from == pod.Status.HostIP {
				t.Errorf("the download came from %s, which is the address of %s or its node", from, pod.Name)
			}
		}
	}
	mustHold(t, failing(t, h, "function", "update", "url", "--url", "https://me:secret@example.invalid/shop.tgz"), "must hold no credentials")
}

func testConfigMapSource(t *testing.T, h *harness.Harness) {
	code := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "code"}, Data: map[string]string{"hello.py": pythonSaying("before")}}
	h.Create(code)
	createFrom(h, "configmap", "--source-configmap", "code")
	awaitAnswer(h, "configmap", "before")
	h.Update(code, func() { code.Data["hello.py"] = pythonSaying("after") })
	awaitAnswer(h, "configmap", "after")
	h.Simmer("function", "rollback", "configmap")
	if answer := h.Get(h.Path("configmap")); answer != "before" {
		t.Errorf("after the rollback the function says %q, want before", answer)
	}
}

func pythonSaying(text string) string { return fmt.Sprintf("def main():\n    return %q\n", text) }

func createFrom(h *harness.Harness, name string, flags ...string) {
	h.Simmer(append([]string{"function", "create", name, "--env", "python", "--route", h.Path(name)}, flags...)...)
}

func getFunction(h *harness.Harness, name string) *v1alpha1.Function {
	function := h.NewFunction(name, "", nil)
	h.Must(h.Refresh(function))
	return function
}

func awaitAnswer(h *harness.Harness, function, want string) {
	h.Eventually(function+" says "+want, func() error {
		if answer := h.Get(h.Path(function)); answer != want {
			return fmt.Errorf("it says %q", answer)
		}
		return nil
	})
}

// failing runs the CLI, which must fail, and returns its complaint.
func failing(t *testing.T, h *harness.Harness, args ...string) string {
	t.Helper()
	output, err := h.Try("simmer", args...)
	if err == nil {
		t.Fatalf("simmer %s succeeded:\n%s", args, output.Stderr)
	}
	return output.Stderr
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestPolicysHostsBoundARedirect(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	var visits atomic.Int32
	mirror := h.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	origin := h.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, mirror+r.URL.RequestURI(), http.StatusFound)
	}))
	hostOf := func(url string) string { return strings.TrimPrefix(url, "http://") }
	policy := createPolicy(t, h, fmt.Sprintf("sources: {hosts: [%q]}", hostOf(origin)))
	awaitViolations(h, policy)

	h.Create(h.NewPool("python", harness.Python, 0))
	sources := map[string]v1alpha1.Source{
		"url": {URL: &v1alpha1.URLSource{URL: origin + "/main.py"}},
		"git": {Git: &v1alpha1.GitSource{URL: origin + "/shop"}},
		"oci": {OCI: &v1alpha1.OCISource{Image: hostOf(origin) + "/shop:1", Insecure: true}},
	}
	for name, source := range sources {
		h.Create(h.NewFunction(name, "python", nil, func(f *v1alpha1.Function) { f.Spec.Source = source }))
	}
	for name := range sources {
		mustHold(t, h.AwaitReason(getFunction(h, name), api.ReasonPolicyViolation).Message, policy.Name, hostOf(mirror), "sources.hosts")
	}
	if got := visits.Load(); got != 0 {
		t.Errorf("the host that is not allowed got %d requests", got)
	}
}
