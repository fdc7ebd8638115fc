package manifests

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"simmer.dev/simmer/internal/testutil/netpoltest"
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
	runner, porch, stranger := componentEnd("simmer-system", "krm"), netpoltest.End{Namespace: "porch-system"}, netpoltest.End{Namespace: "shop"}
	function := netpoltest.End{Namespace: "simmer-krm", Labels: map[string]string{"app.kubernetes.io/managed-by": "simmer-krm"}}
	for setting, test := range map[string]struct {
		caller, other netpoltest.End
		lockedDown    bool
	}{
		"networkPolicy.enabled=false": {caller: porch, other: stranger},
		"networkPolicy.enabled=true":  {caller: porch, other: stranger, lockedDown: true},
		`krm.callers[0].namespaceSelector.matchLabels.kubernetes\.io/metadata\.name=shop`: {caller: stranger, other: porch},
	} {
		policies := every[networkingv1.NetworkPolicy](t, render(t, "krm.enabled=true", setting), "NetworkPolicy")
		expect := func(want bool, from, to netpoltest.End, port int32) {
			t.Helper()
			if got := netpoltest.Allowed(policies, netpoltest.Connection{From: from, To: to, Port: port}); got != want {
				t.Errorf("%s: from %v to %v on port %d: got %v, want %v", setting, from, to, port, got, want)
			}
		}
		expect(true, test.caller, runner, 9445)
		expect(true, runner, function, 9446)
		expect(true, componentEnd("simmer-system", "poolctl"), runner, 8081)
		expect(false, test.other, runner, 9445)
		expect(false, test.caller, function, 9446)
		expect(false, function, runner, 9445)
		expect(false, function, function, 9446)
		expect(!test.lockedDown, function, stranger, 443)
		expect(!test.lockedDown, runner, stranger, 5000)
		expect(!test.lockedDown, stranger, runner, 8081)
	}
}
