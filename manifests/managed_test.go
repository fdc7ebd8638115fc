package manifests

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/netpoltest"
)

func TestOnlyThoseInProxyAccessAreBoundBesidesTheComponents(t *testing.T) {
	for setting, want := range map[string][]string{
		"":                                  {"Group system:serviceaccounts"},
		"proxyAccess.serviceAccounts=false": nil,
		"proxyAccess.groups={on-call},proxyAccess.users={ann}": {"Group system:serviceaccounts", "Group on-call", "User ann"},
	} {
		manifests := render(t, "krm.enabled=true", setting)
		for _, binding := range slices.Concat(every[rbacv1.RoleBinding](t, manifests, "RoleBinding"), every[rbacv1.RoleBinding](t, manifests, "ClusterRoleBinding")) {
			var got []string
			for _, subject := range binding.Subjects {
				if subject.Kind != rbacv1.ServiceAccountKind {
					got = append(got, subject.Kind+" "+subject.Name)
				}
			}
			want := want
			if binding.Name != "simmer-upload" && binding.Name != "simmer-invoke" {
				want = nil
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("--set %s: %s (-want +got):\n%s", setting, binding.Name, diff)
			}
		}
	}
}

// These are the conditions in ingress-gce's translator, and the one that Compute Engine puts on a health check.
func TestGKEsIngressWouldAdoptTheRoutersReadinessProbe(t *testing.T) {
	manifests := render(t, "router.ingress.enabled=true")
	backend := every[networkingv1.Ingress](t, manifests, "Ingress")[0].Spec.Rules[0].HTTP.Paths[0].Backend.Service
	services := every[corev1.Service](t, manifests, "Service")
	ports := services[slices.IndexFunc(services, func(s corev1.Service) bool { return s.Name == backend.Name })].Spec.Ports
	target := ports[slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Port == backend.Port.Number })].TargetPort
	probe := deployments(t)["simmer-router"].Spec.Template.Spec.Containers[0].ReadinessProbe
	if diff := cmp.Diff(&corev1.HTTPGetAction{Path: "/.;healthz", Port: target}, probe.HTTPGet); diff != "" || probe.TimeoutSeconds > probe.PeriodSeconds {
		t.Errorf("the probe has %d s in every %d s, and (-want +got):\n%s", probe.TimeoutSeconds, probe.PeriodSeconds, diff)
	}
}

func TestWebhookConfigurationsAreLeftAloneByAKS(t *testing.T) {
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		if got := objects[metav1.PartialObjectMetadata](t, render(t), kind, 1)["simmer"].Annotations; got["admissions.enforcer/disabled"] != "true" {
			t.Errorf("the %s has the annotations %v", kind, got)
		}
	}
}

func TestMovedPortsMoveInPodsAndPolicies(t *testing.T) {
	settings := []string{
		"networkPolicy.enabled=true", "watchNamespaces={shop}", "webhook.port=7001", "store.port=7002", "router.invokePort=7003",
		"networkPolicy.apiServerPorts={7004}", "networkPolicy.egress[0].ports[0].port=7005",
	}
	manifests := render(t, settings...)
	// The one that is left is the port of a Service, which nothing has to let through.
	if got := strings.Count(manifests, "10250"); got != 1 || !strings.Contains(manifests, "port: 10250, targetPort: invoke") {
		t.Errorf("the default port is still in %d places", got)
	}
	components := deployments(t, settings...)
	for name, flag := range map[string]string{"webhook": "--port=7001", "store": "--port=7002", "router": "--invoke-port=7003"} {
		if args := components["simmer-"+name].Spec.Template.Spec.Containers[0].Args; !slices.Contains(args, flag) {
			t.Errorf("%s has the arguments %q, want %s among them", name, args, flag)
		}
	}
	own := func(name string) netpoltest.End { return componentEnd("simmer-system", name) }
	tenant := func(label string) netpoltest.End {
		return netpoltest.End{Namespace: "shop", Labels: map[string]string{label: "any"}}
	}
	uninstall := netpoltest.End{Namespace: "simmer-system", Labels: every[batchv1.Job](t, manifests, "Job")[0].Spec.Template.Labels}
	policies, outside := every[networkingv1.NetworkPolicy](t, manifests, "NetworkPolicy"), netpoltest.End{Namespace: "kube-system"}
	for _, connection := range []netpoltest.Connection{
		{From: outside, To: own("webhook"), Port: 7001},
		{From: outside, To: own("store"), Port: 7002},
		{From: own("builder"), To: own("store"), Port: 7002},
		{From: tenant(api.LabelEnvironment), To: own("store"), Port: 7002},
		{From: tenant(api.LabelJob), To: own("store"), Port: 7002},
		{From: outside, To: own("router"), Port: 7003},
		{From: own("poolctl"), To: outside, Port: 7004},
	} {
		if !netpoltest.Allowed(policies, connection) {
			t.Errorf("%+v is denied", connection)
		}
	}
	// When the hook runs, its own policy is the only one left.
	policies = slices.DeleteFunc(policies, func(p networkingv1.NetworkPolicy) bool { return p.Name != "simmer-uninstall" })
	for port, want := range map[int32]bool{53: true, 7004: true, 7005: true, 6443: false} {
		if got := netpoltest.Allowed(policies, netpoltest.Connection{From: uninstall, To: outside, Port: port}); got != want {
			t.Errorf("the uninstall Job reaches port %d: got %t, want %t", port, got, want)
		}
	}
}

func TestWebhookOnItsNodesNetworkTakesFourPortsAndNoSpareNode(t *testing.T) {
	for setting, want := range map[string][]int32{"": {10270, 10271, 10272, 10273}, "webhook.port=7001": {7001, 7002, 7003, 7004}} {
		webhook := deployments(t, "webhook.hostNetwork=true", setting)["simmer-webhook"].Spec
		pod := webhook.Template.Spec
		var got []int32
		for _, port := range pod.Containers[0].Ports {
			got = append(got, port.ContainerPort)
		}
		if !slices.Equal(got, want) || !pod.HostNetwork || pod.DNSPolicy != corev1.DNSClusterFirstWithHostNet || webhook.Strategy.RollingUpdate.MaxSurge.IntValue() != 0 {
			t.Errorf("--set %s: got the ports %v in %+v, want %v", setting, got, webhook, want)
		}
	}
}
