//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// What the manual promises, from the moment at which a node is lost.
const (
	callLostLimit = 10 * time.Second
	replacedLimit = 15 * time.Second
)

// A frozen node gives the least away: its kernel still answers. make soak has the other losses.
func TestInstanceOnAFrozenNodeIsReplaced(t *testing.T) {
	newSpreadFunction(t, harness.Python).loseInstance((*harness.ClusterNode).Freeze)
}

// A spreadFunction is the function "a", with an instance on the first node and one on a worker.
type spreadFunction struct {
	*harness.Harness
	t        *testing.T
	runtime  harness.Runtime
	ledger   *harness.Ledger
	worker   *harness.ClusterNode
	onWorker *corev1.Pod
}

func evenlySpread(d *appsv1.Deployment) {
	d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: d.Spec.Selector.MatchLabels}, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
	}}
}

func newSpreadFunction(t *testing.T, runtime harness.Runtime) *spreadFunction {
	h := harness.New(t)
	return spreadTo(t, h, h.Workers(1)[0], runtime)
}

func spreadTo(t *testing.T, h *harness.Harness, worker *harness.ClusterNode, runtime harness.Runtime) *spreadFunction {
	s := &spreadFunction{Harness: h, t: t, runtime: runtime, ledger: h.NewLedger(), worker: worker}
	h.OnlyOn(h.FirstNode(), s.worker)
	h.Pool("pool", runtime, 4, evenlySpread)
	awaitPoolMetric(h, "simmer_pool_spare_pods", 4)
	code := s.ledger.Code("a", "v1", "")
	if runtime == harness.Fission {
		code = text("ok")
	}
	routed(h, "a", code, concurrency(24), instances(2, 2))
	pods := h.AwaitInstances("a", 2)
	onWorker := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != s.worker.Name })
	if len(onWorker) != 1 {
		t.Fatalf("%d of the two instances are on the worker", len(onWorker))
	}
	s.onWorker = onWorker[0]
	awaitPoolMetric(h, "simmer_pool_spare_pods", 4)
	return s
}

func (s *spreadFunction) sleeping(d time.Duration) string {
	if s.runtime == harness.Fission {
		return s.Path("a") + "?sleep=" + d.String()
	}
	return fmt.Sprint(s.Path("a"), "?sleep=", d.Seconds())
}

// beginOnEach starts two calls through one router, which gives one to each instance.
func (s *spreadFunction) beginOnEach(lasting time.Duration) (answers []func() harness.Response) {
	router, pod := s.Routers()[0], s.Replicas(harness.Router)[0]
	s.Eventually("the router has slots on both instances", func() error {
		probes := s.Burst(48, []harness.Endpoint{router}, get(s.sleeping(200*time.Millisecond)))
		if pods := served(s.t, probes...); len(pods) != 2 {
			return fmt.Errorf("its calls ran on %v", pods)
		}
		return nil
	})
	for range 2 {
		answers = append(answers, s.Begin(router, harness.Request{Path: s.sleeping(lasting)}))
	}
	s.Eventually("both calls run", func() error {
		if running := s.Metric(pod, "simmer_router_running_calls"); running < 2 {
			return fmt.Errorf("%v do", running)
		}
		return nil
	})
	return answers
}

func (s *spreadFunction) loseInstance(lose func(*harness.ClusterNode)) {
	t := s.t
	// These outlast the limit, so the one on the live node shows that a slow call is left alone.
	long, began := s.beginOnEach(callLostLimit+2*time.Second), time.Now()
	var load *harness.Load
	if s.runtime == harness.Python {
		load = s.StartLoad(s.ledger, s.Routers(), "a")
		load.AwaitFlow("a")
	}

	lose(s.worker)
	lostAt := time.Now()
	s.Within(replacedLimit, "the instance is replaced", func() error {
		others := slices.DeleteFunc(s.Instances("a"), func(pod *corev1.Pod) bool { return pod.UID == s.onWorker.UID })
		if len(others) != 2 || s.Kubectl("get", "function/a", "--output=jsonpath={.status.instances}") != "2" {
			return fmt.Errorf("there are %d others", len(others))
		}
		return nil
	})
	t.Logf("the instance was replaced after %s", time.Since(lostAt).Round(100*time.Millisecond))

	answers := []harness.Response{long[0](), long[1]()}
	slices.SortFunc(answers, func(a, b harness.Response) int { return a.Status - b.Status })
	served(t, answers[0])
	refused(t, answers[1], http.StatusBadGateway, api.ReasonInstanceLost)
	lastFailure := began.Add(answers[1].Took)
	if load != nil {
		load.AwaitFlow("a")
		load.Finish(func(o harness.Outcome) bool {
			if ended := o.Started.Add(o.Took); ended.After(lastFailure) {
				lastFailure = ended
			}
			return o.Reason() == api.ReasonInstanceLost
		})
	}
	t.Logf("the last call on the node failed after %s", lastFailure.Sub(lostAt).Round(100*time.Millisecond))
	if lastFailure.Sub(lostAt) > callLostLimit {
		t.Errorf("that is later than %s", callLostLimit)
	}

	s.Eventually("the node's pods are deleted", func() error {
		if slices.ContainsFunc(slices.Concat(s.Instances("a"), s.Spares("pool")), s.isOnWorker) {
			return errors.New("some are left")
		}
		return nil
	})
	t.Logf("its pods were deleted after %s", time.Since(lostAt).Round(100*time.Millisecond))
	awaitEvent(s.Harness, "function/a", "its node "+s.worker.Name+" is lost")
	expectNoBlameOnPolicies(t, s.Harness)
}

func (s *spreadFunction) isOnWorker(pod *corev1.Pod) bool { return pod.Spec.NodeName == s.worker.Name }

func expectNoBlameOnPolicies(t *testing.T, h *harness.Harness) {
	t.Helper()
	if said := h.Kubectl("get", "functions,events", "--output=yaml"); strings.Contains(said, "NetworkPolicies") {
		t.Errorf("the loss is put down to NetworkPolicies:\n%s", said)
	}
}
