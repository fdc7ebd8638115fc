package status

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

type policyFixture struct {
	PolicySource
	t      *testing.T
	client client.Client
	events *events.FakeRecorder
	policy *v1alpha1.Policy
}

// Snapshot has the namespace team, which the Policy selects, and another.
func (*policyFixture) Snapshot() ([]*v1alpha1.Policy, map[string]map[string]string) {
	return nil, map[string]map[string]string{"team": {"tier": "prod"}, "other": nil}
}

func newPolicyFixture(t *testing.T, rules string, objects ...client.Object) *policyFixture {
	p := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Name: "p", Generation: 3}}
	must(t, yaml.UnmarshalStrict([]byte("{namespaceSelector: {matchLabels: {tier: prod}}, "+rules+"}"), &p.Spec))
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	c := fake.NewClientBuilder().WithScheme(kinds).WithObjects(append(objects, p)...).WithStatusSubresource(p).Build()
	return &policyFixture{t: t, client: c, events: events.NewFakeRecorder(100), policy: p}
}

func (f *policyFixture) reconcile() v1alpha1.PolicyStatus {
	f.t.Helper()
	key := client.ObjectKeyFromObject(f.policy)
	_, err := (&Policies{Client: f.client, Events: f.events, Source: f}).Reconcile(f.t.Context(), reconcile.Request{NamespacedName: key})
	must(f.t, errors.Join(err, f.client.Get(f.t.Context(), key, f.policy)))
	return f.policy.Status
}

func TestPolicyListsWhatBreaksItWithADeploymentForItsPods(t *testing.T) {
	named := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{api.LabelEnvironment: "python"}}
	}
	claimed := &corev1.Pod{ObjectMeta: named("team", "claimed")}
	claimed.Annotations = map[string]string{api.AnnotationPool: "pool"}
	f := newPolicyFixture(t, "mode: audit, pools: {forbidden: true}, limits: {sourceSize: 1}",
		&appsv1.Deployment{ObjectMeta: named("team", "pool"), Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{ObjectMeta: named("", "")}}},
		claimed, &corev1.Pod{ObjectMeta: named("team", "bare")}, &corev1.Pod{ObjectMeta: named("other", "bare")},
		&v1alpha1.Function{
			ObjectMeta: named("team", "large"), Spec: v1alpha1.FunctionSpec{Source: v1alpha1.Source{Git: &v1alpha1.GitSource{}}},
			Status: v1alpha1.FunctionStatus{Source: &v1alpha1.SourceStatus{Fetched: &v1alpha1.Blob{Size: 2}}},
		})

	status := f.reconcile()
	var got []string
	for _, v := range status.Violations {
		got = append(got, v.Namespace+" "+v.Kind+" "+v.Name)
	}
	if diff := cmp.Diff([]string{"team Deployment pool", "team Function large", "team Pod bare"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if status.ObservedGeneration != 3 || status.Namespaces != 1 || summary(status.Conditions, v1alpha1.ConditionReady) != "True Ready" {
		t.Errorf("got %+v", status)
	}
}

func TestPolicyListsFewViolationsCountsAllAndForgetsThoseThatEnd(t *testing.T) {
	var routes []client.Object
	for i := range 60 {
		routes = append(routes, &v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint("r", i)}})
	}
	f := newPolicyFixture(t, "routes: {requireAuth: true}", routes...)
	if status := f.reconcile(); status.ViolationCount != 60 || len(status.Violations) != v1alpha1.MaxPolicyViolations {
		t.Errorf("got %d violations, with %d listed", status.ViolationCount, len(status.Violations))
	}
	written := f.policy.ResourceVersion
	f.reconcile()
	if f.policy.ResourceVersion != written {
		t.Error("the same status was written again")
	}
	must(t, f.client.DeleteAllOf(t.Context(), &v1alpha1.Route{}, client.InNamespace("team")))
	if status := f.reconcile(); status.ViolationCount != 0 || status.Violations != nil || len(f.events.Events) != 1 {
		t.Errorf("got %+v and %d Events, want no violation and one Event", status, len(f.events.Events))
	}
}

func TestPolicyThatSkippedAdmissionSaysItIsInvalid(t *testing.T) {
	status := newPolicyFixture(t, "routes: {prefixes: [shop]}").reconcile()
	if got := summary(status.Conditions, v1alpha1.ConditionReady); got != "False InvalidPolicy" {
		t.Errorf("Ready is %q", got)
	}
}

func TestPolicyListsAPodThatStartedOutsideItsSandbox(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "old", Labels: map[string]string{api.LabelEnvironment: "python"}}}
	got := newPolicyFixture(t, "injection: {pod: {runtimeClassName: gvisor}}", pod).reconcile().Violations
	if len(got) != 1 || got[0].Name != "old" || got[0].Field != "spec.runtimeClassName" {
		t.Errorf("got %+v", got)
	}
}
