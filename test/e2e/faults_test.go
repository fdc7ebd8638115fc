//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// A trial is one fault under load, on the functions "a" and "b".
type trial struct {
	*harness.Harness
	t      *testing.T
	ledger *harness.Ledger
	load   *harness.Load
	// excused says which calls were inside a process that the fault killed.
	excused func(harness.Outcome) bool
}

type fault struct {
	name string
	// viaService is for faults that replace routers.
	viaService bool
	inflict    func(*trial)
}

func TestFaultsUnderLoad(t *testing.T) {
	inflictUnderLoad(t, []fault{
		{"a runtime is killed", false, (*trial).killRuntime},
		{"a fetcher is killed", false, (*trial).killFetcher},
		{"instances are deleted, evicted and force-deleted", false, (*trial).removeInstances},
		{"the API server pauses", false, (*trial).pauseAPIServer},
		{"the webhook is killed", false, (*trial).killWebhook},
		{"the leader is killed between claim, load and relabel", false, (*trial).killLeader},
	})
}

// Under each fault no call may run twice or in another function, only calls inside
// a killed process may fail, and afterwards nothing may be left behind.
func inflictUnderLoad(t *testing.T, faults []fault) {
	h := harness.New(t)
	h.Pool("pool", harness.Python, 3)
	ledger := h.NewLedger()
	for _, name := range []string{"a", "b", "cold", "long"} {
		routed(h, name, ledger.Code(name, "v1", ""), concurrency(4), instances(0, 2), idleFor(time.Second))
	}
	g := guardedRoutes{h, t}
	g.secret("keys", "ann", "key")
	h.Create(h.NewRoute("keyed", func(r *v1alpha1.Route) { r.Spec.Auth = keysIn("keys") }))
	awaitKeyChecks(h)
	h.Eventually("earlier tests' pods have gone", func() error {
		if namespaces := h.Kubectl("get", "namespaces"); strings.Contains(namespaces, "Terminating") {
			return errors.New(namespaces)
		}
		return nil
	})
	// Some of poolctl's goroutines start with its first Event, and then stay.
	h.Get(h.Path("cold"))
	awaitPoolMetric(h, "simmer_pool_claimed_pods", 0)
	awaitPoolMetric(h, "simmer_pool_spare_pods", 3)
	rest := measure(h)

	for _, fault := range faults {
		passed := t.Run(fault.name, func(t *testing.T) {
			tr := &trial{Harness: h.For(t), t: t, ledger: ledger}
			via := tr.Routers()
			if fault.viaService {
				via = slices.Repeat([]harness.Endpoint{tr.Service()}, len(via))
			}
			tr.load = tr.StartLoad(ledger, via, "a", "b")
			tr.load.AwaitFlow("a", "b")
			fault.inflict(tr)
			tr.load.AwaitFlow("a", "b")
			tr.load.Finish(tr.excused)
			tr.AwaitSystem()
			awaitKeyChecks(tr.Harness)
			tr.Eventually("nothing is left behind", func() error { return measure(tr.Harness).exceeds(rest) })
		})
		if !passed {
			return // What it left behind would fail the rest.
		}
	}
}

// checksKeys calls the route "keyed". It has no function, so a good key gets as far as a 404.
func checksKeys(h *harness.Harness, router harness.Endpoint) error {
	for key, want := range map[string]api.Reason{"key": api.ReasonFunctionNotFound, "guess": api.ReasonUnauthorized} {
		got, err := router.Do(h.Context(), harness.Request{Path: h.Path("keyed"), Header: http.Header{"X-Api-Key": {key}}})
		if err != nil || got.Reason() != want {
			return errors.Join(fmt.Errorf("%s answers %s, want %s", router, got, want), err)
		}
	}
	return nil
}

func awaitKeyChecks(h *harness.Harness) {
	for _, router := range h.Routers() {
		h.Eventually("the router checks keys", func() error { return checksKeys(h, router) })
	}
}

// A footprint is what could leak.
type footprint struct {
	pods, spares, slots, calls float64
	router, poolctl            float64 // goroutines
}

func measure(h *harness.Harness) footprint {
	leader := h.Leader()
	f := footprint{
		pods:    float64(len(h.Pods(nil))),
		spares:  float64(len(h.Spares("pool"))),
		slots:   routerTotal(h, "simmer_router_slots"),
		calls:   routerTotal(h, "simmer_router_running_calls") + routerTotal(h, "simmer_router_waiting_calls"),
		poolctl: h.Metric(leader, "go_goroutines"),
	}
	for _, router := range h.Replicas(harness.Router) {
		f.router = max(f.router, h.Metric(router, "go_goroutines"))
	}
	return f
}

func (f footprint) exceeds(rest footprint) error {
	// Watches and probes come and go. A leaked pod's connection alone has more goroutines than this.
	const slack = 5
	if f.pods != rest.pods || f.spares != rest.spares || f.slots > rest.slots || f.calls > 0 ||
		f.router > rest.router+slack || f.poolctl > rest.poolctl+slack {
		return fmt.Errorf("have %+v, at rest %+v", f, rest)
	}
	return nil
}

// coldStart calls a function that has no pod.
func (tr *trial) coldStart(limit time.Duration, since time.Time) {
	tr.t.Helper()
	served(tr.t, tr.Call(harness.Request{Path: tr.Path("cold")}))
	took := time.Since(since).Round(time.Millisecond)
	tr.t.Logf("a cold start succeeded %s after the fault", took)
	if took > limit {
		tr.t.Errorf("want at most %s", limit)
	}
}

// excuseCallsIn excuses the calls that were running in a pod, or on their way into it, as it died.
func (tr *trial) excuseCallsIn(pod *corev1.Pod) {
	died := time.Now()
	tr.excused = func(call harness.Outcome) bool {
		runs := tr.ledger.Runs(call.ID)
		return call.Function == pod.Labels[api.LabelFunction] && call.Reason() == api.ReasonInstanceLost &&
			(len(runs) == 0 && call.Started.Before(died) || len(runs) == 1 && runs[0].Pod == pod.Name)
	}
}

func (tr *trial) killRuntime() {
	pod := tr.AwaitInstances("a", 1)[0]
	inside := tr.Begin(tr.Service(), harness.Request{Path: tr.Path("a") + "?sleep=30&id=inside"})
	tr.AwaitRun(tr.ledger, "inside")
	tr.Kill(pod, harness.RuntimeContainer)
	refused(tr.t, inside(), http.StatusBadGateway, api.ReasonInstanceLost)
	tr.excuseCallsIn(pod)
	awaitGone(tr.Harness, pod.Name)
	if runs := tr.ledger.Runs("inside"); len(runs) != 1 {
		tr.t.Errorf("the GET that was inside ran as %v", runs)
	}
}

func (tr *trial) killFetcher() {
	pod := tr.AwaitInstances("a", 1)[0]
	tr.Kill(pod, api.FetcherName)
	tr.Eventually("the fetcher is back", func() error {
		if err := tr.Refresh(pod); err != nil {
			return err
		}
		if fetcher := pod.Status.InitContainerStatuses[0]; fetcher.RestartCount == 0 || !fetcher.Ready {
			return errors.New("it is not")
		}
		return nil
	})
}

func evict(h *harness.Harness, pod *corev1.Pod) error {
	return h.Client.SubResource("eviction").Create(h.Context(), pod, &policyv1.Eviction{})
}

// Only the forced deletion gives the pod no time.
func (tr *trial) removeInstances() {
	for _, remove := range []func(*corev1.Pod){
		func(pod *corev1.Pod) { tr.Delete(pod) },
		func(pod *corev1.Pod) { tr.Must(evict(tr.Harness, pod)) },
		func(pod *corev1.Pod) {
			tr.Delete(pod, client.GracePeriodSeconds(0))
			tr.excuseCallsIn(pod)
		},
	} {
		awaitPoolMetric(tr.Harness, "simmer_pool_spare_pods", 3)
		remove(tr.AwaitInstances("a", 1)[0])
		tr.load.AwaitFlow("a")
	}
}

// forbidLabel makes the API server refuse to label a pod for a function, until allow is called.
func (tr *trial) forbidLabel(function string) (allow func()) {
	name := metav1.ObjectMeta{Name: tr.Namespace + "-" + function}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: tr.Namespace}},
			ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{api.LabelFunction: function}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "false", Message: "labels are frozen"}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	await := func(denied bool) {
		tr.Eventually("the policy has taken effect", func() error {
			pod := tr.AwaitInstances("b", 1)[0].Name
			_, err := tr.Try("kubectl", "label", "--dry-run=server", "--overwrite", "pod", pod, api.LabelFunction+"="+function)
			if denied != (err != nil && strings.Contains(err.Error(), "labels are frozen")) {
				return fmt.Errorf("labelling gives %w", err)
			}
			return nil
		})
	}
	tr.Create(policy)
	tr.Create(binding)
	tr.t.Cleanup(func() {
		tr.Must(errors.Join(client.IgnoreNotFound(tr.Client.Delete(tr.Context(), binding)), tr.Client.Delete(tr.Context(), policy)))
	})
	await(true)
	return func() {
		tr.Delete(binding)
		await(false)
	}
}

func (tr *trial) awaitRestart(pod *corev1.Pod) {
	before := pod.Status.ContainerStatuses[0].RestartCount
	tr.Eventually(pod.Name+" has restarted", func() error {
		if err := tr.Refresh(pod); err != nil {
			return err
		}
		if status := pod.Status.ContainerStatuses[0]; status.RestartCount == before || !status.Ready {
			return errors.New("it has not")
		}
		return nil
	})
}

func (tr *trial) killWebhook() {
	replicas := tr.Replicas(harness.Webhook)
	for _, pod := range replicas {
		tr.Kill(pod, string(harness.Webhook))
	}
	served(tr.t, tr.Call(harness.Request{Path: tr.Path("cold")}))
	for _, pod := range replicas {
		tr.awaitRestart(pod)
	}
}

// One kill finds a pod in each state: relabelled with its claim still in transit,
// loading, and loaded but not relabelled.
func (tr *trial) killLeader() {
	frozen := tr.Pool("frozen", harness.Fission, 1, func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations[api.AnnotationRelabel] = api.RelabelBeforeLoad
	})
	made := []client.Object{
		frozen,
		tr.Function("unclaimed", "frozen", text("ok")),
		routed(tr.Harness, "loading", tr.ledger.Code("loading", "v1", "time.sleep(3)")),
		routed(tr.Harness, "unlabelled", tr.ledger.Code("unlabelled", "v1", "")),
	}
	tr.Route("unclaimed")
	allow := tr.forbidLabel("unlabelled")
	tr.AwaitRollout(tr.NewPool("pool", harness.Python, 3))
	leader, asleep := tr.Leader(), tr.Spares("frozen")[0]

	tr.Signal(asleep, api.FetcherName, syscall.SIGSTOP)
	answers := []func() harness.Response{tr.Begin(tr.Service(), harness.Request{Path: tr.Path("unclaimed")})}
	tr.AwaitInstances("unclaimed", 1)
	tr.Get(tr.Path("unlabelled"))
	answers = append(answers, tr.Begin(tr.Service(), harness.Request{Path: tr.Path("loading")}))
	tr.AwaitRun(tr.ledger, "load-loading")
	since := time.Now()
	tr.Kill(leader, string(harness.Poolctl))
	tr.Signal(asleep, api.FetcherName, syscall.SIGCONT)
	allow()

	tr.coldStart(20*time.Second, since)
	for _, answer := range answers {
		served(tr.t, answer())
	}
	for _, function := range []string{"loading", "unlabelled"} {
		pod := tr.AwaitInstances(function, 1)[0]
		if loads := tr.ledger.Runs("load-" + function); len(loads) != 1 || loads[0].Pod != pod.Name {
			tr.t.Errorf("%s loaded as %v and runs in %s; want the new leader to keep the pod", function, loads, pod.Name)
		}
	}
	tr.AwaitInstances("unclaimed", 1)
	for _, object := range made {
		tr.Delete(object)
	}
}

func (tr *trial) pauseAPIServer() {
	tr.AwaitInstances("a", 1)
	tr.AwaitInstances("b", 1)
	resume := tr.PauseAPIServer()
	tr.load.AwaitFlow("a", "b")
	resume()
}

// A runtime without a loader cannot prove that it holds the function, and restarts empty.
func TestRestartedFissionRuntimeGetsNoCallUnloaded(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Fission, 2)
	routed(h, "hello", text("hello"))
	h.Get(h.Path("hello"))
	pod := h.AwaitInstances("hello", 1)[0]

	h.Kill(pod, harness.RuntimeContainer)
	awaitGone(h, pod.Name)
	if pods := served(t, h.Burst(3, h.Routers(), get(h.Path("hello")))...); pods[pod.Name] > 0 {
		t.Errorf("the restarted runtime of %s answered", pod.Name)
	}
}
