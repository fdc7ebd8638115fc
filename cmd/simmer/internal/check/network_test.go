package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/network/isolation"
	"simmer.dev/simmer/internal/network/netprobe"
)

func speaksFission(d *appsv1.Deployment) { delete(d.Spec.Template.Annotations, api.AnnotationRuntime) }

func runsExec(d *appsv1.Deployment) {
	d.Spec.Template.Annotations[api.AnnotationRuntime] = api.RuntimeExec
}

// newPolicy returns one named "mine" that selects every pod.
func newPolicy(t *testing.T, namespace, rules string) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: mine, namespace: "+namespace+"}, spec: {policyTypes: [Ingress, Egress], "+rules+"}}"), policy); err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestIsolationFindsWhatIsOpenAndWhatIsClosed(t *testing.T) {
	own := isolation.Pool{Namespace: "team", Environment: "shop", RuntimePorts: []int32{8888}}.Policy("system")
	with(newPool(), own.DeepCopy()).expect(t, "isolation")
	with(newPool(speaksFission)).expect(t, "isolation", "failed team deployment/shop: lacks its NetworkPolicy "+own.Name)
	claimed := newPod("fetcher:2", "cart")
	claimed.Annotations = nil
	with(claimed).expect(t, "isolation", "failed team pod/shop-1")

	withPorts := newPool(speaksFission, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8888}, {Name: "metrics", ContainerPort: 9090}}
	})
	const open, closed = "warning team networkpolicy/mine: admits callers from outside the namespace to port 8888", "warning team deployment/shop: declares the port 9090/TCP"
	for rule, want := range map[string][]string{
		"":                            {closed},
		"{ports: [{port: metrics}]}":  nil,
		"{from: [{podSelector: {}}]}": nil,
		"{}":                          {open},
		"{ports: [{port: http}]}":     {open, closed},
		"{ports: [{protocol: UDP}]}":  {closed},
		"{from: [{namespaceSelector: {}}], ports: [{port: 8000, endPort: 9000}]}": {open, closed},
		"{from: [{ipBlock: {cidr: 192.0.2.0/24}}]}":                               {open},
	} {
		t.Run(rule, func(t *testing.T) {
			with(withPorts.DeepCopy(), own.DeepCopy(), newPolicy(t, "team", "ingress: ["+rule+"]")).expect(t, "isolation", want...)
		})
	}
}

func TestIsolationGuardsThePortsOfAPoolsServers(t *testing.T) {
	own := isolation.Pool{Namespace: "team", Environment: "shop", RuntimePorts: []int32{8888}}.Policy("system")
	with(newPool()).expect(t, "isolation", "failed team deployment/shop: lacks its NetworkPolicy "+own.Name)
	const open = "warning team networkpolicy/mine: admits callers from outside the namespace to ports from 32768 to 60999"
	for rule, want := range map[string][]string{
		"{}": {open},
		"{ports: [{port: 9000, endPort: 40000}]}":  {open},
		"{ports: [{port: 8888}, {port: metrics}]}": nil,
	} {
		t.Run(rule, func(t *testing.T) {
			with(newPool(), own.DeepCopy(), newPolicy(t, "team", "ingress: ["+rule+"]")).expect(t, "isolation", want...)
		})
	}
}

func TestIsolationGuardsThePortOfAnAdoptedApplication(t *testing.T) {
	own := isolation.Pool{Namespace: "team", Environment: "shop", RuntimePorts: []int32{8888}}.Policy("system")
	app := newPool(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 3000}}
	})
	served := &v1alpha1.Function{ObjectMeta: named("shop"), Spec: v1alpha1.FunctionSpec{Environment: "shop", Env: []v1alpha1.EnvVar{{Name: "PORT", Value: "3000"}}}}
	with(app, served, own).expect(t, "isolation")
	with(app, served, own, newPolicy(t, "team", "ingress: [{ports: [{port: http}]}]")).expect(t, "isolation",
		"warning team networkpolicy/mine: admits callers from outside the namespace to port 3000")
}

func TestEnforcementGoesByTheTrialAndLeavesNothing(t *testing.T) {
	const never = -1
	for name, test := range map[string]struct {
		exit    int32
		rules   string
		refusal error
		status  Status
		want    []string
	}{
		"enforced": {exit: 0, status: Passed},
		"not enforced": {exit: netprobe.ExitNotEnforced, rules: "ingress: [{}]", status: Warning,
			want: []string{"no policy has any effect", "deployment/simmer-krm", "deployment/shop", "load code", "deployment/tools", "listen on 127.0.0.1"}},
		"opened by another policy": {exit: netprobe.ExitNotEnforced, rules: "ingress: [{}], egress: [{}]", status: Skipped, want: []string{"NetworkPolicy mine"}},
		"a pod that fails":         {exit: 1, status: Skipped, want: []string{"ended with code 1"}},
		"a pod that never starts":  {exit: never, status: Skipped, want: []string{"did not finish"}},
		"a pod that is refused":    {refusal: forbidden("exceeded quota"), status: Skipped, want: []string{"exceeded quota"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			kubelet := func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
				if pod, ok := object.(*corev1.Pod); ok && test.exit != never {
					if test.refusal != nil {
						return test.refusal
					}
					if slices.Contains(pod.Spec.Containers[0].Args, "192.0.2.1") {
						pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
							Name: netprobe.Command, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: test.exit}},
						}}
					}
					pod.Status.PodIP = "192.0.2.1"
				}
				return c.Create(ctx, object, options...)
			}
			tools := newPool(runsExec, func(d *appsv1.Deployment) { d.Name = "tools" })
			c := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{Create: kubelet}).WithObjects(
				newComponent("poolctl", "server"), newComponent("krm", "server"), newPool(speaksFission), tools, newPolicy(t, "system", test.rules)).Build()
			report := Run(t.Context(), Options{Client: c, SystemNamespace: "system", Namespace: "team",
				Omit: slices.DeleteFunc(Names(), func(other string) bool { return other == "enforcement" })})
			printed := fmt.Sprint(report)
			if report.Status != test.status || slices.ContainsFunc(test.want, func(text string) bool { return !strings.Contains(printed, text) }) {
				t.Errorf("%s: got\n%s\nwant %s with %q", name, printed, test.status, test.want)
			}
			var pods corev1.PodList
			var policies networkingv1.NetworkPolicyList
			if c.List(t.Context(), &pods) != nil || c.List(t.Context(), &policies) != nil || len(pods.Items) > 0 || len(policies.Items) != 1 {
				t.Errorf("%s: %d pods and %d policies are left", name, len(pods.Items), len(policies.Items))
			}
		})
	}
}
