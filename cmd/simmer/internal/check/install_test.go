package check

import (
	"errors"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
)

func TestChecksAgreeWithTheChart(t *testing.T) {
	chart, err := os.ReadFile("../../../../manifests/chart/Chart.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(chart), `kubeVersion: ">=`+minKubernetes+".") {
		t.Errorf("the chart does not ask for Kubernetes %s", minKubernetes)
	}
}

func TestKubernetesVersion(t *testing.T) {
	for version, want := range map[string][]string{
		"v1.30.0-gke.1": nil,
		"v1.29.9+k3s1":  {"failed  : the API server runs v1.29.9"},
		"custom":        {"skipped"},
	} {
		world{Options: Options{KubernetesVersion: version}}.expect(t, "kubernetes", want...)
	}
}

func TestComponentsAreFoundByLabel(t *testing.T) {
	with().expect(t, "components", "--simmer-namespace")

	webhook, poolctl, optional, off := newComponent("webhook", ""), newComponent("poolctl", ""), newComponent("optional", ""), newComponent("off", "")
	webhook.Status.Replicas = 4
	poolctl.Status.ReadyReplicas = 1
	optional.Status.ReadyReplicas = 0
	off.Spec.Replicas, off.Status = new(int32(0)), appsv1.DeploymentStatus{}
	with(webhook, poolctl, optional, off).expect(t, "components",
		"failed system deployment/simmer-router: does not exist",
		"warning system deployment/simmer-off: is scaled to 0",
		"failed system deployment/simmer-optional: has 0 of 2",
		"warning system deployment/simmer-poolctl: has 1 of 2",
		"warning system deployment/simmer-webhook: has not finished its rollout")
}

func TestVersions(t *testing.T) {
	const server = "registry.example:5000/simmer-server"
	w := with(newComponent("poolctl", server+":1.2.3@sha256:a"), newComponent("router", server+":1.2.3@sha256:a"), newComponent("optional", "other:7.0.0"))
	for version, want := range map[string][]string{
		"v1.2.0":                  nil,
		"devel":                   nil,
		"v0.0.0-20260101-abcdef1": nil,
		"v1.3.0":                  {"warning  : this program is 1.3.0, and the cluster runs 1.2.3"},
	} {
		w.Version = version
		w.expect(t, "versions", want...)
	}
	with(newComponent("poolctl", server+"@sha256:a"), newComponent("router", server+":1.2.3")).expect(t, "versions", "failed system deployment/simmer-router")
}

func TestPermissionsAreAskedForWhereTheComponentServes(t *testing.T) {
	onlyInTeam := func(a authorizationv1.ResourceAttributes) bool { return a.Resource == "pods" && a.Namespace != "team" }
	w := world{objects: []client.Object{newComponent("router", "")}, denies: onlyInTeam}
	w.expect(t, "permissions", "serviceaccount/simmer-router: may not list or watch pods in all namespaces")

	w.objects = []client.Object{newComponent("router", "", "--watch-namespaces", "team,other")}
	w.expect(t, "permissions")
	w.AllNamespaces = true
	w.expect(t, "permissions", "may not list or watch pods in other")

	world{
		objects: []client.Object{newComponent("webhook", "", "--certificate-secret=mine")},
		denies:  func(a authorizationv1.ResourceAttributes) bool { return a.Name == "mine" },
	}.expect(t, "permissions", "may not get or watch secrets/mine in system")

	world{
		objects: []client.Object{newComponent("krm", "", "--pod-namespace=fn"), newComponent("router", "")},
		denies: func(a authorizationv1.ResourceAttributes) bool {
			return a.Verb == "watch" && (a.Namespace == "fn" || a.Resource == "policies")
		},
	}.expect(t, "permissions", "simmer-krm: may not watch pods in fn", "simmer-router: may not watch policies.simmer.dev")
}

func TestInstallationForNamedNamespaces(t *testing.T) {
	w := with(newComponent("poolctl", "", "--watch-namespaces=other"), newPool(), newPod("", ""))
	w.expect(t, "namespaces", "namespace/team: is not among the --watch-namespaces of poolctl")
	w.AllNamespaces = true
	w.expect(t, "namespaces", "namespace/team")

	// With no right to list all namespaces, it goes through the named ones.
	w.objects[0], w.hidden = newComponent("poolctl", "", "--watch-namespaces=other", "--watch-namespaces=team"), []string{""}
	w.expect(t, "namespaces")
	w.expect(t, "fetchers", "failed team pod/shop-1")
	w.hidden = []string{"", "other"}
	w.expect(t, "fetchers", "failed team pod/shop-1", "skipped: things is forbidden: hidden other")
}

func TestTenantIsToldWhatWasSkipped(t *testing.T) {
	w := world{objects: []client.Object{newPool()}, hidden: []string{"system"}}
	for _, name := range []string{"permissions", "certificates", "components", "versions", "namespaces"} {
		w.expect(t, name, "skipped: you may not list Deployments in system")
	}
	for _, name := range []string{"definitions", "validation", "injection", "services"} {
		w.expect(t, name)
	}
	w.denies = func(authorizationv1.ResourceAttributes) bool { return true }
	w.expect(t, "validation", "skipped: you may not create functions in team")
	w.expect(t, "injection", "skipped: you may not create pods in team")
}

func TestDryRunsTellTheirFailuresApart(t *testing.T) {
	call := func(webhook, cause string) error {
		return apierrors.NewInternalError(errors.New(`failed calling webhook "` + webhook + `": Post "https://webhook/hook?timeout=10s": ` + cause))
	}
	for _, test := range []struct {
		answer                       error
		validation, madeUp, withPool string
	}{
		{nil, "admits a Function", "namespace/team: a new pod is admitted without a fetcher", "deployment/shop: a new pod is admitted without"},
		{call("pods.simmer.dev", "x509: unknown authority"), "named certificates", "named certificates", "named certificates"},
		{call("pods.simmer.dev", "context deadline exceeded"), "firewall", "firewall", "firewall"},
		{call("pods.simmer.dev", "connection refused"), "a replica is Ready", "a replica is Ready", "a replica is Ready"},
		{call("mesh.example", "connection refused"), "is not Simmer's", "is not Simmer's", "is not Simmer's"},
		{forbidden("exceeded quota"), "skipped: something else refused", "skipped: team has no pool", "failed team deployment/shop: a new pod is refused"},
		{apierrors.NewTooManyRequests("busy", 1), "could not finish", "could not finish", "could not finish"},
	} {
		w := world{admit: func(client.Object) error { return test.answer }}
		w.expect(t, "validation", test.validation)
		w.expect(t, "injection", test.madeUp)
		w.objects = []client.Object{newPool()}
		w.expect(t, "injection", test.withPool)
	}
}

func TestNamespaceThatIsBeingDeletedFailsNoDryRun(t *testing.T) {
	err := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("it is being terminated"))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	w := world{objects: []client.Object{newPool()}, admit: func(client.Object) error { return err }}
	w.expect(t, "validation")
	w.expect(t, "injection")
}

func TestInjectionFindsPoolsThatFellBehind(t *testing.T) {
	with(newPool(), newPod("fetcher:2", "")).expect(t, "injection")
	with(newPool(), newPod("fetcher:1", "hello")).expect(t, "injection")
	with(newPool(), newPod("fetcher:1", "")).expect(t, "injection", "warning team deployment/shop: has spare pods with the fetcher fetcher:1")
	with(newPool(func(d *appsv1.Deployment) {
		d.Labels = map[string]string{api.LabelEnvironment: "shop"}
		delete(d.Spec.Template.Labels, api.LabelEnvironment)
	})).expect(t, "injection", "has not carried into its template")

	ended := newPod("", "")
	ended.Status.Phase = corev1.PodFailed
	with(ended).expect(t, "fetchers")
}
