package manifests

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func template(t *testing.T, settings ...string) (string, error) {
	t.Helper()
	// Reading the chart in this process tells Go's test cache that the result depends on it.
	chart := t.TempDir()
	must(t, os.CopyFS(chart, os.DirFS("chart")))
	args := []string{"template", "simmer", chart, "--namespace=simmer-system", "--set", strings.Trim(strings.Join(settings, ","), ",")}
	output, err := exec.Command("helm", args...).CombinedOutput()
	return string(output), err
}

func render(t *testing.T, settings ...string) string {
	t.Helper()
	output, err := template(t, settings...)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, output)
	}
	return output
}

// objects returns the objects of one kind by name, and fails unless there are count of them.
func objects[T any](t *testing.T, manifests, kind string, count int) map[string]T {
	t.Helper()
	found := map[string]T{}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		if object.GetKind() == kind {
			var typed T
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			found[object.GetName()] = typed
		}
	}
	if len(found) != count {
		t.Fatalf("got %d objects of kind %s, want %d", len(found), kind, count)
	}
	return found
}

func deployments(t *testing.T, settings ...string) map[string]appsv1.Deployment {
	t.Helper()
	return objects[appsv1.Deployment](t, render(t, settings...), "Deployment", 6)
}

func TestChartRendersTheSameTwiceWithNoCABundle(t *testing.T) {
	first := render(t)
	if diff := cmp.Diff(first, render(t)); diff != "" {
		t.Errorf("a second rendering differs:\n%s", diff)
	}
	if strings.Contains(first, "caBundle:") {
		t.Error("the chart sets a caBundle, which an upgrade would write over the live one")
	}
}

// helm upgrade --reuse-values takes the defaults of the release's own chart, which may lack these.
func TestNewerValuesMayBeMissing(t *testing.T) {
	var missing []string
	for name := range strings.FieldsSeq("requireSpread proxyAccess networkPolicy.apiServerPorts webhook.hostNetwork store.port router.invokePort builder.jobStorage") {
		missing = append(missing, name+"=null")
	}
	const policies = "networkPolicy.enabled=true,watchNamespaces={shop}"
	if diff := cmp.Diff(render(t, policies), render(t, append(missing, policies)...)); diff != "" {
		t.Errorf("the rendering differs without them:\n%s", diff)
	}
}

func TestPodsAreRestrictedUnderAnyUser(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	must(t, err)
	restricted := podsecurity.LevelVersion{Level: podsecurity.LevelRestricted, Version: podsecurity.LatestVersion()}
	for name, d := range deployments(t) {
		pod := d.Spec.Template
		if result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
			t.Errorf("%s: %s", name, result.ForbiddenDetail())
		}
		if pod.Spec.SecurityContext.RunAsUser != nil || pod.Spec.Containers[0].SecurityContext.RunAsUser != nil {
			t.Errorf("%s fixes its user", name)
		}
	}
}

func TestDefinitionsOutliveAnUninstall(t *testing.T) {
	for name, definition := range objects[metav1.PartialObjectMetadata](t, render(t), "CustomResourceDefinition", 5) {
		if got := definition.Annotations["helm.sh/resource-policy"]; got != "keep" {
			t.Errorf("%s has the resource policy %q, want keep", name, got)
		}
	}
}

func TestImagesAreChosenByTagOrDigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	webhook := deployments(t, "image.registry=mirror.example/team", "image.server.tag=v2", "image.fetcher.digest="+digest)["simmer-webhook"]
	container := webhook.Spec.Template.Spec.Containers[0]
	if want := "mirror.example/team/simmer-server:v2"; container.Image != want {
		t.Errorf("got the image %s, want %s", container.Image, want)
	}
	if want := "--fetcher-image=mirror.example/team/simmer-fetcher@" + digest; !slices.Contains(container.Args, want) {
		t.Errorf("got the arguments %q, want %s among them", container.Args, want)
	}
}

func TestRouterOutlastsItsShutdown(t *testing.T) {
	router := deployments(t, "router.shutdownDelay=5s", "router.shutdownTimeout=2m30s")["simmer-router"]
	if got := *router.Spec.Template.Spec.TerminationGracePeriodSeconds; got != 165 {
		t.Errorf("got a grace period of %d s, want 165", got)
	}
}

func TestStoreHasAVolumeThatOutlivesAnUninstallUnlessItHasS3(t *testing.T) {
	claim := objects[metav1.PartialObjectMetadata](t, render(t), "PersistentVolumeClaim", 1)["simmer-store"]
	store := deployments(t)["simmer-store"].Spec
	if claim.Annotations["helm.sh/resource-policy"] != "keep" || store.Strategy.Type != "Recreate" || store.Template.Spec.SecurityContext.FSGroup == nil {
		t.Errorf("got the claim %+v and the Deployment %+v, want a kept volume that one pod at a time can write", claim, store)
	}
	if group := deployments(t, "store.volume.fsGroup=null")["simmer-store"].Spec.Template.Spec.SecurityContext.FSGroup; group != nil {
		t.Errorf("got the group %d, want it left to the cluster", *group)
	}

	s3 := []string{"store.s3.url=s3://code", "store.s3.secretName=keys", "store.replicas=3"}
	objects[metav1.PartialObjectMetadata](t, render(t, s3...), "PersistentVolumeClaim", 0)
	container := deployments(t, s3...)["simmer-store"].Spec.Template.Spec.Containers[0]
	if !slices.Contains(container.Args, "--bucket=s3://code") || container.EnvFrom[0].SecretRef.Name != "keys" || container.VolumeMounts != nil {
		t.Errorf("got %+v, want the bucket, its keys and no volume", container)
	}
}

func TestPodLabelsCannotBreakTheSelector(t *testing.T) {
	router := deployments(t, "podLabels.team=a", `podLabels.app\.kubernetes\.io/name=other`)["simmer-router"]
	want := map[string]string{"team": "a", "app.kubernetes.io/name": "simmer", "app.kubernetes.io/component": "router"}
	if diff := cmp.Diff(want, router.Spec.Template.Labels); diff != "" {
		t.Errorf("pod labels (-want +got):\n%s", diff)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for setting, name := range map[string]string{
		"store.port=8081":                             "8081 cannot serve both admin and https",
		"router.invokePort=8080":                      "8080 cannot serve both http and invoke",
		"webhook.hostNetwork=true,webhook.port=10250": "kubelet",
		"router.replica=3":                            "replica",
		"router.queueTimeout=30":                      "queueTimeout",
		"store.replicas=2":                            "store.s3.url",
		"router.queueDepth=0":                         "queueDepth",
		"fetcher.memory=lots":                         "memory",
		"image.server.digest=abc":                     "digest",
	} {
		if output, err := template(t, setting); err == nil || !strings.Contains(output, name) {
			t.Errorf("--set %s: got %v and %.200q, want an error that names %s", setting, err, output, name)
		}
	}
}

func TestEmptyListsOfNamespacesMayBeNull(t *testing.T) {
	const policies = "networkPolicy.enabled=true"
	if diff := cmp.Diff(render(t, policies), render(t, policies, "watchNamespaces=null,networkPolicy.tenantNamespaces=null")); diff != "" {
		t.Errorf("the rendering differs:\n%s", diff)
	}
}

// A key with nothing under it is null, which makes Helm drop its defaults too.
func TestValuesThatTheTemplatesNeedAreNamedWhenLeftEmpty(t *testing.T) {
	for _, names := range []string{
		"image networkPolicy tracing monitoring fetcher webhook poolctl router async builder triggers store krm",
		"image.registry image.server image.fetcher webhook.certificate router.tls router.ingress router.gateway " +
			"router.shutdownDelay router.shutdownTimeout store.volume store.s3 krm.enabled krm.podNamespace krm.queueTimeout krm.timeout",
		"webhook.certificate.certManager router.tls.only store.volume.size",
	} {
		output, _ := template(t, strings.ReplaceAll(names, " ", "=null,")+"=null")
		for name := range strings.FieldsSeq(names) {
			if key := name[strings.LastIndex(name, ".")+1:]; !strings.Contains(output, "'"+key+"'") {
				t.Errorf("with %s empty, got %.300q, want an error that names it", name, output)
			}
		}
	}
}
