package manifests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// routerOnly drops the other components' objects, whose number is not these tests' concern.
func routerOnly(t *testing.T, settings ...string) string {
	t.Helper()
	return strings.Join(slices.DeleteFunc(strings.Split(render(t, settings...), "\n---\n"), func(document string) bool {
		return !strings.Contains(document, "# Source: simmer/templates/router")
	}), "\n---\n")
}

func describePorts(service corev1.Service) string {
	words := []string{string(service.Spec.Type)}
	for _, port := range service.Spec.Ports {
		words = append(words, fmt.Sprintf("%d:%s", port.Port, port.TargetPort.String()))
	}
	return strings.Join(words, " ")
}

func TestExposingTheRouterLeavesItsInternalPortsInside(t *testing.T) {
	for settings, want := range map[string]string{
		"router.service.type=NodePort":                                "NodePort 80:http",
		"router.service.type=LoadBalancer,router.tls.secretName=site": "LoadBalancer 80:http 443:https",
		"router.tls.secretName=site,router.tls.only=true":             "ClusterIP 443:https",
	} {
		services := objects[corev1.Service](t, routerOnly(t, settings), "Service", 2)
		got := []string{describePorts(services["simmer-router"]), describePorts(services["simmer-router-internal"])}
		if diff := cmp.Diff([]string{want, "ClusterIP 80:internal 8443:delivery 10250:invoke"}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", settings, diff)
		}
	}
}

func TestRouterIsToldOfItsProxiesAndCertificate(t *testing.T) {
	manifests := routerOnly(t, "router.tls.secretName=site", "router.trustedProxies={10.0.0.0/8,::1}",
		"router.service.type=LoadBalancer", "router.service.externalTrafficPolicy=Local", "router.service.loadBalancerSourceRanges={192.0.2.0/24}")
	args := objects[appsv1.Deployment](t, manifests, "Deployment", 1)["simmer-router"].Spec.Template.Spec.Containers[0].Args
	if !slices.Contains(args, "--tls-secret=site") || !slices.Contains(args, "--trusted-proxies=10.0.0.0/8,::1") {
		t.Errorf("got the arguments %q", args)
	}
	service := objects[corev1.Service](t, manifests, "Service", 2)["simmer-router"].Spec
	if service.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal || len(service.LoadBalancerSourceRanges) != 1 {
		t.Errorf("got the Service %+v", service)
	}
}

func TestIngressAndHTTPRouteLeadToThePublicService(t *testing.T) {
	plain := routerOnly(t)
	objects[networkingv1.Ingress](t, plain, "Ingress", 0)
	objects[unstructured.Unstructured](t, plain, "HTTPRoute", 0)

	manifests := routerOnly(t, "router.ingress.enabled=true", "router.ingress.hosts={*.a.example,b.example}", "router.ingress.tlsSecretName=site",
		"router.gateway.parentRefs[0].name=public", "router.gateway.hostnames={a.example}")
	ingress := objects[networkingv1.Ingress](t, manifests, "Ingress", 1)["simmer-router"].Spec
	backend := networkingv1.IngressServiceBackend{Name: "simmer-router", Port: networkingv1.ServiceBackendPort{Number: 80}}
	if len(ingress.Rules) != 2 || ingress.Rules[0].Host != "*.a.example" || *ingress.Rules[1].HTTP.Paths[0].Backend.Service != backend || len(ingress.TLS[0].Hosts) != 2 {
		t.Errorf("got the Ingress %+v", ingress)
	}
	got := fmt.Sprint(objects[unstructured.Unstructured](t, manifests, "HTTPRoute", 1)["simmer-router"].Object["spec"])
	for _, want := range []string{"hostnames:[a.example]", "parentRefs:[map[name:public]]", "backendRefs:[map[name:simmer-router port:80]]"} {
		if !strings.Contains(got, want) {
			t.Errorf("got the HTTPRoute %s, want %s in it", got, want)
		}
	}
}

func TestExposureThatCannotWorkIsRefused(t *testing.T) {
	for settings, words := range map[string]string{
		"router.tls.only=true": "router.tls.secretName",
		"router.tls.only=true,router.tls.secretName=a,router.ingress.enabled=true": "port 80",
		"router.trustedProxies={ingress}":                                          "trustedProxies",
	} {
		if output, err := template(t, settings); err == nil || !strings.Contains(output, words) {
			t.Errorf("--set %s: got %v and %.200q, want an error with %q", settings, err, output, words)
		}
	}
}
