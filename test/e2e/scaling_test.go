//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestColdBurstClaimsOnlyThePodsItNeeds(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Python, 3)
	ledger := h.NewLedger()
	routed(h, "burst", ledger.Code("burst", "v1", ""), concurrency(50))

	responses := h.Burst(100, h.Routers(), get(h.Path("burst")+"?sleep=1"))
	for pod, peak := range served(t, responses...) {
		if peak > 50 {
			t.Errorf("%s ran %d calls at once", pod, peak)
		}
	}
	loads := len(ledger.Runs("load-burst"))
	if loads > 2 {
		t.Errorf("100 calls at 50 a pod claimed %d pods", loads)
	}
	var slowest time.Duration
	for _, response := range responses {
		slowest = max(slowest, response.Took)
	}
	t.Logf("100 first calls of 1 s each used %d pods; the slowest took %s", loads, slowest.Round(time.Millisecond))
}

// The Fission image enforces nothing, so these limits are held by the slots alone.
func TestLimitsHoldAcrossRoutersAndFunctionShrinksBack(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Fission, 6)
	routed(h, "capped", text("ok"), concurrency(2), instances(0, 5), idleFor(2*time.Second))

	pods := served(t, h.Burst(150, h.Routers(), get(h.Path("capped")+"?sleep=200ms"))...)
	if len(pods) != 5 {
		t.Errorf("the calls ran on %d pods, want maxInstances", len(pods))
	}
	for pod, peak := range pods {
		if peak != 2 {
			t.Errorf("%s ran up to %d calls at once, want 2", pod, peak)
		}
	}
	h.Eventually("a trickle of calls keeps one pod", func() error {
		h.Get(h.Path("capped"))
		if n := len(h.Instances("capped")); n != 1 {
			return fmt.Errorf("it keeps %d", n)
		}
		return nil
	})
	h.AwaitInstances("capped", 0)
}

func TestOverloadIsSharedFairlyShedPromptlyAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Fission, 2, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Args = []string{"-serial"} })
	routed(h, "single", text("ok"), instances(0, 1))
	routers := h.Routers()

	// One router gets more calls than its queue holds, each of which takes a while.
	ctx, leave := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	shed := make(chan harness.Response, 1100)
	for range cap(shed) {
		callers.Go(func() {
			response, _ := routers[0].Do(ctx, harness.Request{Path: h.Path("single") + "?sleep=200ms"})
			if response.Reason() != "" {
				shed <- response
			}
		})
	}
	refused(t, <-shed, http.StatusServiceUnavailable, api.ReasonQueueFull)

	// That queue would take minutes. The other routers get the one slot in turn all the same.
	pods := served(t, h.Burst(6, routers[1:], get(h.Path("single")))...)
	leave()
	callers.Wait()
	for pod, peak := range served(t, h.Burst(3, routers, get(h.Path("single")))...) {
		if len(pods) != 1 || pods[pod] == 0 || peak != 1 {
			t.Errorf("calls ran on %v and then on %s, %d at once; want one pod and one call", pods, pod, peak)
		}
	}
}

func TestCallersThatGiveUpLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// The trial and two instances may all have idled out before the last calls, which must not wait for a pod to start.
	h.Pool("pool", harness.Python, 4)
	ledger := h.NewLedger()
	routed(h, "slow", ledger.Code("slow", "v1", "time.sleep(0.5)"), concurrency(4), instances(0, 2), idleFor(time.Second))

	// They leave at all stages: queued, during the claim and the load, and while they run.
	routers := h.Routers()
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			ctx, leave := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Millisecond)
			defer leave()
			_, _ = routers[i%len(routers)].Do(ctx, harness.Request{Path: h.Path("slow") + "?sleep=0.5"})
		})
	}
	callers.Wait()

	for pod, peak := range served(t, h.Burst(8, routers, get(h.Path("slow")))...) {
		if peak > 4 {
			t.Errorf("%s ran %d calls at once", pod, peak)
		}
	}
	awaitPoolMetric(h, "simmer_pool_claimed_pods", 0)
	awaitPoolMetric(h, "simmer_pool_awaited_pods", 0)
}

func TestMinInstancesFollowTheScaleSubresource(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Fission, 2)
	function := routed(h, "kept", text("v1"), idleFor(time.Second))
	if got := h.Kubectl("get", "function/kept", "--subresource=scale", "--output=jsonpath={.kind}"); got != "Scale" {
		t.Errorf("/scale of a function that never set minInstances gives %q", got)
	}

	h.Kubectl("scale", "function/kept", "--replicas=2")
	h.AwaitReason(function, api.ReasonReady)
	loaded := h.AwaitInstances("kept", 2)
	h.Delete(loaded[0])
	for _, pod := range h.AwaitInstances("kept", 2) {
		if pod.UID == loaded[0].UID {
			t.Fatal("the deleted pod still counts")
		}
	}
	h.Update(function, func() { function.Spec.Source.Files = text("v2") })
	h.AwaitReason(function, api.ReasonReady)
	h.Eventually("both instances run the new revision", func() error {
		if n := len(h.Pods(map[string]string{api.LabelRevision: function.Status.LatestRevision})); n != 2 {
			return fmt.Errorf("%d do", n)
		}
		return nil
	})

	// Idleness takes the one above the minimum, and no more.
	h.Kubectl("scale", "function/kept", "--replicas=1")
	kept := h.AwaitInstances("kept", 1)[0]
	if pods := served(t, h.Call(harness.Request{Path: h.Path("kept")})); pods[kept.Name] == 0 {
		t.Errorf("the call ran on %v, want %s", pods, kept.Name)
	}
}

func TestSingleUseGivesEachCallAFreshPod(t *testing.T) {
	t.Parallel()
	for runtime, size := range map[harness.Runtime]int{harness.Fission: 5, harness.Python: 1} {
		t.Run(string(runtime), func(t *testing.T) {
			h := harness.New(t)
			h.Pool("pool", runtime, int32(size))
			code := text("once")
			if runtime == harness.Python {
				code = h.NewLedger().Code("once", "v1", "")
			}
			routed(h, "once", code, func(f *v1alpha1.Function) { f.Spec.Scaling.SingleUse = true })

			var responses []harness.Response
			for range 2 {
				awaitPoolMetric(h, "simmer_pool_spare_pods", float64(size))
				responses = append(responses, h.Burst(size, h.Routers(), get(h.Path("once")))...)
			}
			pods := served(t, responses...)
			if len(pods) != len(responses) {
				t.Errorf("%d calls ran on %d pods", len(responses), len(pods))
			}
			for pod := range pods {
				awaitGone(h, pod)
			}
		})
	}
}

func TestOneTimeoutBoundsACallAndAnotherTheLoad(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Python, 5) // One for each load and for the retry of the last, so that none waits for a refill.
	ledger := h.NewLedger()
	loadTimeout := func(d time.Duration) change {
		return func(f *v1alpha1.Function) { f.Spec.LoadTimeout = &metav1.Duration{Duration: d} }
	}
	// Its import takes longer than its timeout, and than the routers' queue timeout of 30 s.
	routed(h, "heavy", ledger.Code("heavy", "v1", "time.sleep(31)"), timeout(5*time.Second))
	heavy := h.Begin(h.Service(), harness.Request{Path: h.Path("heavy")})

	routed(h, "stuck", ledger.Code("stuck", "v1", ""), timeout(3*time.Second))
	served(t, h.Call(harness.Request{Path: h.Path("stuck") + "?sleep=1"}))
	refused(t, h.Call(harness.Request{Path: h.Path("stuck") + "?sleep=600&id=hang"}), http.StatusGatewayTimeout, api.ReasonTimeout)
	stuck := h.AwaitRun(ledger, "hang").Pod
	awaitGone(h, stuck)
	if pods := served(t, h.Call(harness.Request{Path: h.Path("stuck")})); pods[stuck] > 0 || len(ledger.Runs("hang")) != 1 {
		t.Error("the stuck pod was used again, or its call was repeated")
	}

	never := routed(h, "never", ledger.Code("never", "v1", "time.sleep(600)"), loadTimeout(time.Second))
	refused(t, h.Call(harness.Request{Path: h.Path("never")}), http.StatusInternalServerError, api.ReasonLoadTimeout)
	h.AwaitReason(never, api.ReasonLoadTimeout)
	served(t, heavy())
}

func TestSmallPoolServesManyFunctionsBesideHotAndBrokenOnes(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	pool := h.Pool("pool", harness.Fission, 3)
	name := func(i int) string { return fmt.Sprint("f", i) }
	for i := range 15 {
		routed(h, name(i), text(name(i)))
	}
	routed(h, "hot", text("hot"))
	broken := routed(h, "broken", text("fail:broken"))
	routers := h.Routers()

	for range 20 {
		for _, response := range h.Burst(50, routers, get(h.Path("broken"))) {
			refused(t, response, http.StatusInternalServerError, api.ReasonLoadFailed)
		}
	}
	awaitEvent(h, "Function/broken", "pod pool-")
	if used := strings.Count(h.Kubectl("events", "--for", "Function/broken"), "pod pool-"); used > 4 {
		t.Errorf("1,000 calls to a broken function used %d pods", used)
	}

	// The hot function would take 30 pods if it could.
	ctx, leave := context.WithCancel(t.Context())
	var hot sync.WaitGroup
	for i := range 30 {
		hot.Go(func() { _, _ = routers[i%len(routers)].Do(ctx, harness.Request{Path: h.Path("hot") + "?sleep=50s"}) })
	}
	h.Eventually("the hot function has emptied the pool", func() error {
		if n := len(h.Instances("hot")); n < 3 {
			return fmt.Errorf("it has %d instances", n)
		}
		return nil
	})
	for i, response := range h.Burst(15, routers, func(i int) harness.Request { return harness.Request{Path: h.Path(name(i))} }) {
		if response.Body != name(i) {
			t.Errorf("%s answered %s", name(i), response)
		}
	}
	if n := len(h.Instances("hot")); n > 15 {
		t.Errorf("the hot function took %d pods before its neighbours had one each", n)
	}
	leave()
	hot.Wait()

	h.Update(broken, func() { broken.Spec.Source.Files = text("fixed") })
	h.AwaitReason(broken, api.ReasonReady)
	if got := h.Get(h.Path("broken")); got != "fixed" {
		t.Errorf("got %q after the fix", got)
	}
	h.Must(h.Refresh(pool))
	if pool.Generation != 1 {
		t.Errorf("the Deployment was changed, and has %d replicas", *pool.Spec.Replicas)
	}
}

func TestPoolThatCannotRefillSaysWhy(t *testing.T) {
	t.Parallel()
	type waiting struct {
		h        *harness.Harness
		function *v1alpha1.Function
		answer   func() harness.Response
	}
	calls := map[api.Reason]waiting{}
	for reason, obstruct := range map[api.Reason]func(*harness.Harness, *corev1.PodSpec){
		api.ReasonUnschedulable: func(_ *harness.Harness, pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"gpu": "yes"} },
		api.ReasonImagePullFailed: func(_ *harness.Harness, pod *corev1.PodSpec) {
			pod.Containers[0].Image = "localhost/missing:dev"
		},
		api.ReasonQuotaExceeded: func(h *harness.Harness, _ *corev1.PodSpec) {
			h.Create(&corev1.ResourceQuota{
				ObjectMeta: metav1.ObjectMeta{Name: "none"},
				Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
			})
			h.Kubectl("wait", "resourcequota/none", "--for=jsonpath={.status.hard.pods}=0")
		},
	} {
		h := harness.New(t)
		h.Create(h.NewPool("pool", harness.Fission, 1, func(d *appsv1.Deployment) { obstruct(h, &d.Spec.Template.Spec) }))
		function := h.NewFunction("hello", "pool", text("hello"))
		h.Create(function)
		h.Route("hello")
		calls[reason] = waiting{h, function, h.Begin(h.Service(), harness.Request{Path: h.Path("hello")})}
	}
	for reason, call := range calls {
		call.h.AwaitReason(call.function, reason)
		response := call.answer()
		refused(t, response, http.StatusServiceUnavailable, reason)
		if !strings.Contains(response.Body, `pool \"pool\"`) {
			t.Errorf("%s does not name the pool", response)
		}
	}
}

func TestPoolGrowsFromZeroWhileCallsWaitAndGivesItBack(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	pool := h.Pool("pool", harness.Fission, 0, func(d *appsv1.Deployment) { d.Annotations[api.AnnotationMaxReplicas] = "3" })
	for i := range 5 {
		routed(h, fmt.Sprint("f", i), text("ok"))
	}
	served(t, h.Burst(5, h.Routers(), func(i int) harness.Request { return harness.Request{Path: h.Path(fmt.Sprint("f", i))} })...)

	h.Must(h.Refresh(pool))
	if *pool.Spec.Replicas != 3 {
		t.Errorf("the pool has %d replicas just after five functions waited, want its limit", *pool.Spec.Replicas)
	}
	h.Eventually("the pool has its own size again", func() error {
		if err := h.Refresh(pool); err != nil || *pool.Spec.Replicas != 0 {
			return fmt.Errorf("it has %d replicas (%w)", *pool.Spec.Replicas, err)
		}
		return nil
	})
	h.AwaitInstances("f0", 1)

	h.Create(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: "rival"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "pool"},
			MaxReplicas:    2,
		},
	})
	awaitEvent(h, "Deployment/pool", "MaxReplicasRefused")
	h.Kubectl("annotate", "deployment/pool", api.AnnotationMaxReplicas+"-")
	if _, err := h.Try("kubectl", "annotate", "deployment/pool", api.AnnotationMaxReplicas+"=3"); err == nil || !strings.Contains(err.Error(), "rival") {
		t.Errorf("annotating beside an autoscaler gave %v, want a refusal that names it", err)
	}
}
