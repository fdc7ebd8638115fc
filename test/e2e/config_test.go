//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// rotationBound is what docs/reference/functions.md promises while the pool has a spare.
const rotationBound = 10 * time.Second

func createSecret(h *harness.Harness, name, key, value string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{key: value}}
	h.Create(secret)
	return secret
}

func envFromSecret(name string) func(*v1alpha1.Function) {
	return func(f *v1alpha1.Function) {
		f.Spec.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	}
}

func expectRefusal(t *testing.T, h *harness.Harness, function string, status int, reason api.Reason) harness.Response {
	t.Helper()
	response := h.Call(harness.Request{Path: h.Path(function)})
	if response.Status != status || response.Reason() != reason {
		t.Errorf("got %s, want %d %s", response, status, reason)
	}
	return response
}

func TestConfiguration(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// The fetcher runs as the pod's user, and the function as another, with no token.
	h.Pool("pool", harness.Python, 3, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.AutomountServiceAccountToken = new(false)
		d.Spec.Template.Spec.Containers[0].SecurityContext.RunAsUser = new(int64(4242))
	})
	// Alone in the pool, because its bound holds only while there are spares.
	t.Run("rotation under load", func(t *testing.T) { rotationFailsNoCall(t, h.For(t)) })
	for name, test := range map[string]func(*testing.T, *harness.Harness){
		"each function sees only its own":     functionsSeeOnlyTheirOwnConfiguration,
		"PYTHONPATH finds a module":           pythonPathFindsAModule,
		"an author needs the right to read":   authorNeedsTheRightToReadSecrets,
		"a pool that cannot take it says why": poolThatCannotTakeConfigurationSaysWhy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h.For(t))
		})
	}
}

func pythonPathFindsAModule(t *testing.T, h *harness.Harness) {
	code := cliUser{h, t}.folder(harness.Files{"main.py": "from shelf import main\n", "src/shelf.py": pythonSaying("found")})
	h.Simmer("fn", "create", "path", "--env", "pool", "--code", code, "--route", h.Path("path"), "--set-env", "PYTHONPATH=src")
	wantAnswers(t, h, map[string]string{"path": "found"})
}

func functionsSeeOnlyTheirOwnConfiguration(t *testing.T, h *harness.Harness) {
	const code = "test/e2e/testdata/configuration.py"
	type view struct {
		URL      string
		Files    map[string]string
		InMemory []string
	}
	expect := func(function string, want view) {
		t.Helper()
		var got view
		h.Must(json.Unmarshal([]byte(h.Get(h.Path(function))), &got))
		want.InMemory = []string{"/configs", "/secrets"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s at import (-want +got):\n%s", function, diff)
		}
	}
	url := "postgres://shop:" + rand.Text() + "@db"
	h.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "site"}, Data: map[string]string{"mode": "fast"}, BinaryData: map[string][]byte{"logo": {0xff}}})
	h.Simmer("fn", "create", "blog", "--env", "pool", "--code", code, "--route", h.Path("blog"),
		"--set-env", "DATABASE_URL=sqlite://blog", "--configmap", "site:www")
	h.Simmer("fn", "create", "shop", "--env", "pool", "--code", code, "--route", h.Path("shop"), "--wait=false", "--lazy",
		"--env-from-secret", "DATABASE_URL=db/url", "--secret", "db")
	shop := h.NewFunction("shop", "pool", nil)
	h.AwaitReason(h.NewRoute("shop"), api.ReasonReady)
	h.AwaitReason(shop, api.ReasonSecretNotFound)
	expectRefusal(t, h, "shop", http.StatusServiceUnavailable, api.ReasonSecretNotFound)

	secret := createSecret(h, "db", "url", url)
	h.AwaitReason(shop, api.ReasonReady)
	shopView := view{URL: url, Files: map[string]string{"/secrets/" + h.Namespace + "/db/url": url}}
	expect("shop", shopView)
	expect("blog", view{URL: "sqlite://blog", Files: map[string]string{"/configs/www/mode": "fast", "/configs/www/logo": "\u00ff"}})

	h.Delete(secret)
	h.AwaitReason(shop, api.ReasonSecretNotFound)
	expect("shop", shopView)
}

func rotationFailsNoCall(t *testing.T, h *harness.Harness) {
	first, second, broken := "good"+rand.Text(), "good"+rand.Text(), "bad"+rand.Text()
	secret, ledger := createSecret(h, "rotated", "PASSWORD", first), h.NewLedger()
	rotate := func(value string) {
		h.Update(secret, func() { secret.Data["PASSWORD"] = []byte(value) })
	}
	function := h.Function("rotated", "pool", ledger.Code("rotated", "unread", `
import os
VERSION = os.environ["PASSWORD"]
if VERSION.startswith("bad"):
    raise ValueError(f"the database refuses {VERSION!r}")`), envFromSecret("rotated"))
	h.Route("rotated")
	load := h.StartLoad(ledger, h.Routers(), "rotated")
	load.AwaitFlow("rotated")

	logs := h.KeepLogs(h.Spares("pool"))
	rotate(broken)
	if message := h.AwaitReason(function, api.ReasonLoadFailed).Message; !strings.Contains(message, "keep serving") ||
		!strings.Contains(message, "the database refuses '[redacted]'") {
		t.Errorf("the message is %q", message)
	}
	revision := function.Status.Revision
	var visible string
	h.Eventually("a pod has logged the failed load", func() error {
		visible = logs()
		if !strings.Contains(visible, "cannot load") {
			return fmt.Errorf("the logs are %q", visible)
		}
		return nil
	})
	visible += h.Kubectl("get", "functions,pods,events,controllerrevisions", "--output=yaml")

	// A retry of the broken value may take one more.
	h.Eventually("the pool has all its spares", func() error {
		if spares := len(h.Spares("pool")); spares < 3 {
			return fmt.Errorf("it has %d", spares)
		}
		return nil
	})
	rotate(second)
	rotated := time.Now()
	h.AwaitReason(function, api.ReasonReady)
	ready := time.Now()
	t.Logf("the rotation took %s", ready.Sub(rotated).Round(time.Millisecond))
	if ready.Sub(rotated) > rotationBound || function.Status.Revision != revision {
		t.Errorf("after %s the revision is %s, want %s within %s", ready.Sub(rotated), function.Status.Revision, revision, rotationBound)
	}
	load.AwaitFlow("rotated")
	load.Finish(nil)
	for _, call := range load.Outcomes() {
		if call.Started.After(ready) && call.Version() != second {
			t.Fatalf("%s got an earlier value after the function was Ready", call.ID)
		}
	}

	visible += h.Kubectl("get", "functions,pods,events,controllerrevisions", "--output=yaml")
	visible += logs()
	visible += h.Kubectl("logs", "--selector", api.LabelFunction+"=rotated", "--all-containers", "--tail=-1", "--ignore-errors")
	visible += h.Kubectl("logs", "--namespace", harness.SystemNamespace, "--selector=app.kubernetes.io/name=simmer", "--tail=-1", "--ignore-errors")
	for _, value := range []string{first, second, broken} {
		if strings.Contains(visible, value) {
			t.Errorf("%s is in an object or a log", value)
		}
	}
}

func authorNeedsTheRightToReadSecrets(t *testing.T, h *harness.Harness) {
	h.Kubectl("create", "role", "author", "--verb=get,create,patch,update", "--resource=functions.simmer.dev,functions.simmer.dev/scale,routes.simmer.dev,triggers.simmer.dev")
	h.Kubectl("create", "role", "reader", "--verb=get", "--resource=secrets", "--resource-name=guarded")
	h.Kubectl("create", "rolebinding", "author", "--role=author", "--user=author", "--user=reader")
	h.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	h.Create(h.NewFunction("guarded", "none", harness.Files{"main.py": ""}, envFromSecret("guarded")))
	change := []string{"patch", "function", "guarded", "--type=merge", `--patch={"spec":{"handler":"main.reveal"}}`}

	const want = `spec.envFrom[0].secretRef.name: Forbidden: user "author" may not get Secret "guarded"`
	h.Eventually("the author is refused", func() error {
		if output, _ := h.Try("kubectl", append(change, "--as=author", "--dry-run=server")...); !strings.Contains(output.Stderr, want) {
			return fmt.Errorf("kubectl says %+v", output)
		}
		return nil
	})
	h.Kubectl("scale", "function", "guarded", "--replicas=1", "--as=author")
	h.Kubectl("label", "function", "guarded", "team=shop", "--as=author")
	h.Kubectl(append(change, "--as=reader")...)

	h.Create(h.NewRoute("guarded"))
	h.Create(&v1alpha1.Trigger{ObjectMeta: metav1.ObjectMeta{Name: "guarded"}, Spec: v1alpha1.TriggerSpec{
		Function: "guarded", Suspend: true, NATS: &v1alpha1.NATSTrigger{URL: "nats://queue:4222", Subject: "orders"},
	}})
	for _, test := range []struct{ kind, field, spec string }{
		{"functions", "secrets[0].name", `{"secrets":[{"name":"other"}]}`},
		{"functions", "build.secrets[0].name", `{"build":{"secrets":[{"name":"other"}]}}`},
		{"functions", "source.git.secretName", `{"source":{"files":null,"git":{"url":"https://git.test/a","secretName":"other"}}}`},
		{"functions", "source.oci.pullSecrets[0].name", `{"source":{"files":null,"oci":{"image":"registry.test/a:1","pullSecrets":[{"name":"other"}]}}}`},
		{"routes", "auth", `{"auth":{"apiKey":{"secretName":"other"}}}`},
		{"triggers", "nats.secretName", `{"nats":{"secretName":"other"}}`},
	} {
		_, err := h.Try("kubectl", "patch", test.kind+".simmer.dev", "guarded", "--as=reader", "--type=merge", `--patch={"spec":`+test.spec+`}`)
		if want := "spec." + test.field + `: Forbidden: user "reader" may not get Secret "other"`; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func poolThatCannotTakeConfigurationSaysWhy(t *testing.T, h *harness.Harness) {
	createSecret(h, "plain", "KEY", "value")
	// Each failed load is retried once, and no call should wait for a refill.
	h.Pool("fission", harness.Fission, 4, func(d *appsv1.Deployment) {
		pod := &d.Spec.Template.Spec
		pod.Volumes = []corev1.Volume{{Name: "own", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "plain"}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "own", MountPath: "/secrets"}}
	})
	for name, test := range map[string]struct {
		change func(*v1alpha1.Function)
		remedy string
	}{
		"variables": {envFromSecret("plain"), api.AnnotationRuntime},
		"files":     {func(f *v1alpha1.Function) { f.Spec.Secrets = []v1alpha1.Mount{{Name: "plain"}} }, "mounts a volume there"},
	} {
		function := h.NewFunction(name, "fission", harness.Files{"code": "hello"}, test.change)
		h.Create(function)
		h.Route(name)
		if response := expectRefusal(t, h, name, http.StatusInternalServerError, api.ReasonInvalidConfig); !strings.Contains(response.Body, test.remedy) {
			t.Errorf("got %s, want %q in it", response, test.remedy)
		}
	}
}
