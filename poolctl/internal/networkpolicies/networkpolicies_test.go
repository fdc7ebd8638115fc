package networkpolicies

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/network/isolation"
	"simmer.dev/simmer/internal/testutil/netpoltest"
)

const environment = "Perl_5"

func newPod(name string, fetcherPort int32, annotations map[string]string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, Labels: map[string]string{api.LabelEnvironment: environment}, Annotations: annotations,
	}}
	if fetcherPort != 0 {
		pod.Spec.InitContainers = []corev1.Container{{Name: api.FetcherName, Ports: []corev1.ContainerPort{{Name: api.FetcherName, ContainerPort: fetcherPort}}}}
	}
	return pod
}

func newDeployment() *appsv1.Deployment {
	pod := newPod("pool", 0, nil)
	return &appsv1.Deployment{ObjectMeta: pod.ObjectMeta, Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta}}}
}

type fixture struct {
	*reconciler
	t *testing.T
}

func newFixture(t *testing.T, intercept interceptor.Funcs, objects ...client.Object) fixture {
	c := fake.NewClientBuilder().WithObjects(objects...).WithInterceptorFuncs(intercept).
		WithIndex(&corev1.Pod{}, byPool, environmentOf).WithIndex(&appsv1.Deployment{}, byPool, environmentOf).Build()
	refusals := &Refusals{Changed: func(context.Context, string, string) error { return nil }}
	return fixture{&reconciler{client: c, live: c, events: events.NewFakeRecorder(10), refusals: refusals, system: "system"}, t}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) reconcile() error {
	_, err := f.Reconcile(logr.NewContext(f.t.Context(), logr.Discard()), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: environment}})
	return err
}

const everything = "no policy"

// admits reconciles, and compares who then reaches which port of a claimed pod.
func (f fixture) admits(want string) {
	f.t.Helper()
	f.must(f.reconcile())
	var policies networkingv1.NetworkPolicyList
	f.must(f.client.List(f.t.Context(), &policies))
	var open []string
	claimed := netpoltest.End{Namespace: "shop", Labels: map[string]string{api.LabelEnvironment: environment, api.LabelFunction: "cart"}}
	for _, caller := range []string{"system/router", "system/poolctl", "system/store", "shop/router", "blog/router", "blog/poolctl"} {
		namespace, component, _ := strings.Cut(caller, "/")
		from := netpoltest.End{Namespace: namespace, Labels: map[string]string{"app.kubernetes.io/name": "simmer", "app.kubernetes.io/component": component}}
		for _, port := range []int32{7000, 7841, 7842, 8888, 9000, 9090} {
			if netpoltest.Allowed(policies.Items, netpoltest.Connection{From: from, To: claimed, Port: port}) {
				open = append(open, fmt.Sprint(caller, ":", port))
			}
		}
	}
	got := strings.Join(open, " ")
	if len(policies.Items) == 0 {
		got = everything
	}
	if got != want {
		f.t.Errorf("the pool admits %q, want %q", got, want)
	}
}

func TestPolicyAdmitsRoutersAndPoolctlToTheirPortsAlone(t *testing.T) {
	loader := newPod("loader", 7000, map[string]string{api.AnnotationRuntime: api.RuntimePython, api.AnnotationPort: "9000"})
	exec := newPod("exec", 7841, map[string]string{api.AnnotationRuntime: api.RuntimeExec})
	finished := newPod("finished", 7841, nil)
	finished.Status.Phase = corev1.PodFailed
	for name, test := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"a Deployment with no pod yet": {[]client.Object{newDeployment()}, "system/router:8888"},
		"a pod with no Deployment":     {[]client.Object{newPod("claimed", 7841, nil)}, "system/router:8888 system/poolctl:7841"},
		"two kinds of pod": {[]client.Object{newPod("fission", 7841, nil), loader},
			"system/router:8888 system/router:9000 system/poolctl:7000 system/poolctl:7841"},
		"an exec pod":                     {[]client.Object{exec}, "system/router:8888 system/poolctl:7841"},
		"a Python pod":                    {[]client.Object{loader}, "system/router:9000 system/poolctl:7000"},
		"a pod labelled after it started": {[]client.Object{newPod("late", 0, nil)}, everything},
		"a pod that has stopped":          {[]client.Object{finished}, everything},
	} {
		t.Run(name, func(t *testing.T) { newFixture(t, interceptor.Funcs{}, test.objects...).admits(test.want) })
	}
}

func TestPolicyIsRestoredUntilTheLastPodIsGone(t *testing.T) {
	const closed = "system/router:8888 system/poolctl:7841"
	deployment, pod := newDeployment(), newPod("claimed", 7841, nil)
	f := newFixture(t, interceptor.Funcs{}, deployment, pod)
	f.admits(closed)

	policy, key := &networkingv1.NetworkPolicy{}, client.ObjectKey{Namespace: "shop", Name: isolation.Name(environment)}
	if problems := validation.IsDNS1123Subdomain(key.Name); len(problems) > 0 {
		t.Errorf("the name %s: %s", key.Name, problems)
	}
	f.must(f.client.Get(t.Context(), key, policy))
	f.admits(closed)
	policy.Spec.Ingress = append(policy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{})
	f.must(f.client.Update(t.Context(), policy)) // This conflicts if a policy that was right has been rewritten.
	f.admits(closed)
	f.must(f.client.Delete(t.Context(), policy))
	f.admits(closed)

	f.must(f.client.Delete(t.Context(), deployment))
	f.admits(closed)
	f.must(f.client.Delete(t.Context(), pod))
	f.admits(everything)
}

func TestRefusedPolicyIsReportedToTheTenant(t *testing.T) {
	refusal := errors.New("exceeded quota")
	f := newFixture(t, interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return refusal },
	}, newDeployment())
	if err := f.reconcile(); !errors.Is(err, refusal) {
		t.Fatalf("got %v, want the refusal", err)
	}
	if got := <-f.events.(*events.FakeRecorder).Events; !strings.Contains(got, "PoolNotIsolated") || !strings.Contains(got, "exceeded quota") {
		t.Errorf("got the Event %q", got)
	}
}

func TestRefusalStandsUntilThePolicyIsWrittenOrNotNeeded(t *testing.T) {
	for name, mend := range map[string]func(f fixture, refusal *error){
		"written":    func(_ fixture, refusal *error) { *refusal = nil },
		"not needed": func(f fixture, _ *error) { f.must(f.client.Delete(f.t.Context(), newDeployment())) },
	} {
		t.Run(name, func(t *testing.T) {
			refusal := errors.New("exceeded quota")
			f := newFixture(t, interceptor.Funcs{
				Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return refusal },
			}, newDeployment())
			var told []string
			f.refusals.Changed = func(_ context.Context, namespace, environment string) error {
				told = append(told, f.refusals.Message(namespace, environment))
				return nil
			}
			for range 2 {
				if f.reconcile() == nil {
					t.Fatal("a refused policy is not tried again")
				}
			}
			mend(f, &refusal)
			f.must(f.reconcile())
			if len(told) != 2 || !strings.Contains(told[0], "exceeded quota; change the quota") || told[1] != "" {
				t.Errorf("got %q, want the cause and the remedy once, and then nothing", told)
			}
		})
	}
}

func TestCacheKeepsOnlyASmallPolicysSpec(t *testing.T) {
	policy := isolation.Pool{Environment: environment, RuntimePorts: []int32{8888}, FetcherPorts: []int32{7841}}.Policy("system")
	policy.Annotations = map[string]string{"note": strings.Repeat("x", 1<<16)}
	cached := func() *networkingv1.NetworkPolicy {
		kept, _ := trim(policy.DeepCopy())
		if size := kept.(*networkingv1.NetworkPolicy).Size(); size > 2*maxCachedSpecBytes {
			t.Errorf("the cache holds %d bytes", size)
		}
		return kept.(*networkingv1.NetworkPolicy)
	}
	if diff := cmp.Diff(policy.Spec, cached().Spec); diff != "" {
		t.Errorf("the spec differs (-want +got):\n%s", diff)
	}
	policy.Spec.Ingress = make([]networkingv1.NetworkPolicyIngressRule, 1<<16)
	cached()
}

func TestPolicyStaysForAPodThatTheCacheLeavesOut(t *testing.T) {
	pod := newPod("claimed", 8000, nil)
	f := newFixture(t, interceptor.Funcs{}, pod)
	f.must(f.reconcile())
	f.live = fake.NewClientBuilder().WithObjects(newPod("claimed", 8000, nil)).Build()
	f.must(f.client.Delete(t.Context(), pod))
	f.must(f.reconcile())
	var policies networkingv1.NetworkPolicyList
	f.must(f.client.List(t.Context(), &policies))
	if len(policies.Items) != 1 {
		t.Errorf("there are %d policies while the pod runs, want 1", len(policies.Items))
	}
}
