package manifests

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"simmer.dev/simmer/internal/netpoltest"
)

func TestKRMRunnerIsOffUntilAskedFor(t *testing.T) {
	if strings.Contains(render(t, "networkPolicy.enabled=true"), "simmer-krm") {
		t.Error("the defaults install a part of the runner")
	}
	manifests := render(t, "krm.enabled=true", "krm.warm={registry.example/a=2,b}", "krm.timeout=2m", "krm.template=kind: Pod")
	all := every[appsv1.Deployment](t, manifests, "Deployment")
	runner := all[slices.IndexFunc(all, func(d appsv1.Deployment) bool { return d.Name == "simmer-krm" })].Spec.Template.Spec
	container := runner.Containers[0]
	if !slices.Contains(container.Args, "--warm=registry.example/a=2,b") || *runner.TerminationGracePeriodSeconds != 185 ||
		!slices.Contains(container.Env, corev1.EnvVar{Name: "WRAPPER_SERVER_IMAGE", Value: container.Image}) {
		t.Errorf("got the pod %+v", runner)
	}
	if !strings.Contains(manifests, "\n  template: 'kind: Pod'\n") {
		t.Error("the template is not in the ConfigMap")
	}
	if output, err := template(t, "krm.enabled=true", "krm.podNamespace=simmer-system"); err == nil || !strings.Contains(output, "krm.podNamespace") {
		t.Errorf("got %v and %.200q, want functions kept out of Simmer's namespace", err, output)
	}
}

func TestKRMFunctionsAreReachedOnlyThroughTheRunner(t *testing.T) {
	policies := every[networkingv1.NetworkPolicy](t, render(t, "krm.enabled=true", "networkPolicy.enabled=true",
		`krm.callers[0].namespaceSelector.matchLabels.kubernetes\.io/metadata\.name=porch-system`), "NetworkPolicy")
	runner, porch, stranger := componentEnd("simmer-system", "krm"), netpoltest.End{Namespace: "porch-system"}, netpoltest.End{Namespace: "shop"}
	function := netpoltest.End{Namespace: "simmer-krm", Labels: map[string]string{"app.kubernetes.io/managed-by": "simmer-krm"}}
	for want, connections := range map[bool][]netpoltest.Connection{
		true: {{From: porch, To: runner, Port: 9445}, {From: runner, To: function, Port: 9446}},
		false: {
			{From: stranger, To: runner, Port: 9445}, {From: porch, To: function, Port: 9446},
			{From: function, To: runner, Port: 9445}, {From: function, To: function, Port: 9446}, {From: function, To: stranger, Port: 443},
		},
	} {
		for _, connection := range connections {
			if got := netpoltest.Allowed(policies, connection); got != want {
				t.Errorf("%+v: got %v, want %v", connection, got, want)
			}
		}
	}
}
