package env_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

const createPython = "env create python --image python:3.13-slim --runtime python"

// sparePod returns a Ready pod of the pool that createPython makes.
func sparePod(name string, change func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: commandtest.Named(name)}
	pod.Labels = map[string]string{api.LabelEnvironment: "python", api.LabelPool: "python"}
	pod.Annotations = map[string]string{api.AnnotationRuntime: api.RuntimePython}
	pod.Spec.InitContainers = []corev1.Container{{Name: api.FetcherName}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	if change != nil {
		change(pod)
	}
	return pod
}

func TestNewPoolIsRestrictedEvenWithARootImage(t *testing.T) {
	f := commandtest.New(t)
	f.Stdin = f.Run(0, createPython+" --limits memory=1Gi --dry-run -o yaml").Stdout
	var deployment appsv1.Deployment
	f.Must(yaml.UnmarshalStrict([]byte(f.Run(0, "inject -f -").Stdout), &deployment))
	pod := &deployment.Spec.Template

	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	f.Must(err)
	checks := evaluator.EvaluatePod(psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}, &pod.ObjectMeta, &pod.Spec)
	if verdict := policy.AggregateCheckResults(checks); !verdict.Allowed {
		t.Error(verdict.ForbiddenDetail())
	}
	if *pod.Spec.SecurityContext.RunAsUser == 0 || len(pod.Spec.InitContainers) != 1 || pod.Spec.Containers[0].Resources.Limits.Memory().String() != "1Gi" {
		t.Errorf("want a user, a fetcher and a limit, got %+v", pod.Spec)
	}
}

func TestEnvCreateNamesWhyNoPodComes(t *testing.T) {
	container := func(state corev1.ContainerState) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "runtime", Image: "nope", State: state}}}
		}
	}
	for want, c := range map[string]struct {
		code   clierr.ExitCode
		change func(*corev1.Pod)
	}{
		"ImagePullFailed: cannot pull nope": {clierr.ExitNotReady, container(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}})},
		"the interpreter for python":        {clierr.ExitNotReady, container(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})},
		"PoolNotInjected":                   {clierr.ExitNotReady, func(pod *corev1.Pod) { pod.Spec.InitContainers = nil }},
		"no pods yet":                       {clierr.ExitTimeout, func(pod *corev1.Pod) { pod.Labels[api.LabelFunction] = "hello" }},
		"Unschedulable: no room": {clierr.ExitTimeout, func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no room"}}
		}},
	} {
		commandtest.New(t, sparePod("a", c.change)).Run(c.code, createPython+" --wait-timeout 1ms").Says(want, "Deployment was created")
	}

	// A pod that ended for want of a runtime says nothing of a template that has one.
	plain := sparePod("a", container(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}))
	plain.Annotations = nil
	commandtest.New(t, plain.DeepCopy()).Run(clierr.ExitNotReady, "env create python --image python:3.13-slim").Says("needs --runtime")
	commandtest.New(t, plain).Run(clierr.ExitTimeout, createPython+" --wait-timeout 1ms").Says("no pods yet")

	f := commandtest.New(t)
	f.Report = func(obj client.Object) {
		obj.(*appsv1.Deployment).Status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"},
		}
	}
	f.Run(clierr.ExitNotReady, createPython).Says("PodCreationFailed: exceeded quota")
}

func TestEnvListCountsPodsOfEachKind(t *testing.T) {
	f := commandtest.New(t, application(), sparePod("spare", nil),
		sparePod("starting", func(pod *corev1.Pod) { pod.Status.Conditions = nil }),
		sparePod("evicted", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }),
		sparePod("claimed", func(pod *corev1.Pod) { pod.Labels[api.LabelFunction] = "hello" }),
		sparePod("missed", func(pod *corev1.Pod) { pod.Spec.InitContainers = nil }),
		sparePod("bare", func(pod *corev1.Pod) {
			pod.Annotations = nil
			pod.Labels, pod.Spec.Containers = map[string]string{api.LabelEnvironment: "go"}, []corev1.Container{{Image: "go-env"}}
		}))
	f.Run(0, createPython).Prints("deployment.apps/python created")
	f.Run(0, "env list").Prints("NAME RUNTIME IMAGE SPARE CLAIMED NO-FETCHER", "go fission go-env 1/0 0 0", "python python python:3.13-slim 1/3 1 1")
	f.Run(0, "env list -o name").Prints("deployment.apps/python")
	f.Run(clierr.ExitFailure, createPython).Says("already exists", "env adopt python --dry-run")
}

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func application() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: commandtest.Named("web"), Spec: appsv1.DeploymentSpec{
		Selector: selecting("app", "web"),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web", "tier": "front", "critical": "yes", "team": "shop"}},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "web", Image: "web:1", Command: []string{"gunicorn"}}},
				Affinity:   &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{}},
			},
		},
	}}
}

func withApplication(t *testing.T, app *appsv1.Deployment) *commandtest.Fixture {
	return commandtest.New(t, app,
		&corev1.Service{ObjectMeta: commandtest.Named("front"), Spec: corev1.ServiceSpec{Selector: map[string]string{"tier": "front"}}},
		&policyv1.PodDisruptionBudget{ObjectMeta: commandtest.Named("critical"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selecting("critical", "yes")}},
		&networkingv1.NetworkPolicy{ObjectMeta: commandtest.Named("egress"), Spec: networkingv1.NetworkPolicySpec{PodSelector: *selecting("app", "web")}})
}

func TestAdoptShowsTheEffectsAndThenLabels(t *testing.T) {
	f := withApplication(t, application())
	got := f.Run(0, "env adopt web --runtime python --dry-run").Stdout
	for _, want := range []string{"gunicorn", `Service "front"`, `PodDisruptionBudget "critical"`, "NetworkPolicy will admit only Simmer", "adopted (dry run)"} {
		if !strings.Contains(got, want) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}
	if labels := commandtest.Stored[appsv1.Deployment](f, "web").Labels; labels != nil {
		t.Errorf("a dry run set the labels %v", labels)
	}

	f.Run(0, "env adopt web --runtime python --env tools --wait=false").Says("simmer env release web")
	web := commandtest.Stored[appsv1.Deployment](f, "web")
	if web.Labels[api.LabelEnvironment] != "tools" || web.Annotations[api.AnnotationRuntime] != "python" || !cmp.Equal(web.Spec, application().Spec) {
		t.Errorf("want only the Deployment's own metadata changed, got %+v", web)
	}
	f.Run(clierr.ExitFailure, "env adopt web --container missing").Says("cannot be a pool", "Nothing was changed")
}

func TestCopyEscapesTheApplicationsSelectors(t *testing.T) {
	adopted := application()
	pool.Marks{Environment: "tools", Runtime: "node"}.ApplyTo(&adopted.ObjectMeta)
	adopted, err := pool.Admit(adopted)
	if err != nil {
		t.Fatal(err)
	}
	for _, app := range []*appsv1.Deployment{application(), adopted} {
		f := withApplication(t, app)
		before := commandtest.Stored[appsv1.Deployment](f, "web")
		f.Run(0, "env adopt web --runtime python --copy --env tools --wait=false -o name").Prints("deployment.apps/web-pool").
			Says("app, critical, tier", "NetworkPolicy egress covers the application's pods but not the copy's", "anti-affinity")

		if diff := cmp.Diff(before, commandtest.Stored[appsv1.Deployment](f, "web")); diff != "" {
			t.Errorf("the application changed:\n%s", diff)
		}
		want := metav1.ObjectMeta{
			Labels:      map[string]string{"team": "shop", api.LabelEnvironment: "tools", api.LabelPool: "web-pool"},
			Annotations: map[string]string{api.AnnotationRuntime: "python"},
		}
		if diff := cmp.Diff(want, commandtest.Stored[appsv1.Deployment](f, "web-pool").Spec.Template.ObjectMeta); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCopyNamesASelectorThatItCannotEscape(t *testing.T) {
	everything := &policyv1.PodDisruptionBudget{ObjectMeta: commandtest.Named("all"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}
	commandtest.New(t, application(), everything).Run(0, "env adopt web --copy --dry-run -o name").Says("PodDisruptionBudget all selects the copy's pods")
}
