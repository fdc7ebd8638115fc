//go:build e2e && soak

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// recoveryLimit is how soon after the loss of one replica's node a component must work again.
const recoveryLimit = 20 * time.Second

// forEachLoss runs a test for each way to lose a worker. A cut looks like a kill to the other nodes.
func forEachLoss(t *testing.T, test func(t *testing.T, lose func(*harness.ClusterNode))) {
	t.Run("killed", func(t *testing.T) { test(t, (*harness.ClusterNode).Kill) })
	t.Run("frozen", func(t *testing.T) { test(t, (*harness.ClusterNode).Freeze) })
}

// moveToWorker adds a worker that has one replica of each component, and returns those. Later pods go to the first node.
func moveToWorker(h *harness.Harness, components ...harness.Component) (*harness.ClusterNode, map[harness.Component]*corev1.Pod) {
	worker, moved := h.Workers(1)[0], map[harness.Component]*corev1.Pod{}
	h.OnlyOn(worker)
	for _, c := range components {
		h.Delete(h.Replica(c))
	}
	for _, c := range components {
		h.Eventually(string(c)+" has a replica on the worker", func() error {
			for _, moved[c] = range h.Replicas(c) {
				if moved[c].Spec.NodeName == worker.Name {
					return nil
				}
			}
			return errors.New("it has none")
		})
	}
	h.OnlyOn(h.FirstNode())
	return worker, moved
}

// An attempt is one of many tries at the same thing.
type attempt struct {
	began, took time.Duration
	err         error
}

// keepTrying starts try every interval, without waiting for the last one, until done says so or Patience and a half are over.
func keepTrying(interval time.Duration, done func(elapsed time.Duration) bool, try func() error) []attempt {
	var (
		mu       sync.Mutex
		attempts []attempt
		running  sync.WaitGroup
	)
	for start := time.Now(); !done(time.Since(start)) && time.Since(start) < harness.Patience*3/2; time.Sleep(interval) {
		running.Go(func() {
			began := time.Now()
			err := try()
			mu.Lock()
			defer mu.Unlock()
			attempts = append(attempts, attempt{began.Sub(start), time.Since(began), err})
		})
	}
	running.Wait()
	return attempts
}

func pastRecovery(elapsed time.Duration) bool { return elapsed > recoveryLimit+10*time.Second }

// expectRecovery tries something from now on. It must fail at first, and then work within recoveryLimit and for good.
func expectRecovery(t *testing.T, what string, try func() error) {
	var last attempt
	for _, a := range keepTrying(200*time.Millisecond, pastRecovery, try) {
		if a.err != nil && a.began >= last.began {
			last = a
		}
	}
	t.Logf("%s: the last that failed began %.1f s after the loss", what, last.began.Seconds())
	if last.err == nil {
		t.Errorf("%s: none failed, so the lost replica had no part in them", what)
	} else if last.began > recoveryLimit {
		t.Errorf("%s: want none to fail after %s, and got: %v", what, recoveryLimit, last.err)
	}
}

func answers(ctx context.Context, endpoint harness.Endpoint, path string) error {
	response, err := endpoint.Do(ctx, harness.Request{Path: path})
	if err == nil && response.Status != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Reason(), response)
	}
	return err
}

// serviceProbe returns a check that a new connection to the routers' Service is answered. It needs no function.
func serviceProbe(h *harness.Harness) func() error {
	service := h.Service()
	return func() error {
		ctx, cancel := context.WithTimeout(h.Context(), 3*time.Second)
		defer cancel()
		_, err := service.Do(ctx, harness.Request{Path: h.Path("absent")})
		return err
	}
}

func admissionProbe(h *harness.Harness) func() error {
	return func() error {
		return h.Client.Create(h.Context(), h.NewFunction("dry", "python", harness.Files{"main.py": pythonSaying("dry")}), client.DryRunAll)
	}
}

func TestSoakLostNodeHasARouterAndAWebhook(t *testing.T) {
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		h := harness.New(t)
		h.Pool("python", harness.Python, 2)
		worker, moved := moveToWorker(h, harness.Router, harness.Webhook)
		calls, release := heldFunction(t, h, "held", `context.headers["x-simmer-attempt"] + " " + context.body.decode() + "."`)
		defer release()
		h.Route("held", takesAsync)
		sent := 0
		h.Eventually("triggers has a call running through the worker's router", func() error {
			if sent++; sent > 30 {
				t.Fatal("30 calls all went through other routers")
			}
			h.Call(harness.Request{Method: http.MethodPost, Path: h.Path("held"), Body: fmt.Sprint(sent), Header: http.Header{"Prefer": {"respond-async"}}})
			calls.await(h, fmt.Sprintf(" %d.", sent))
			if h.Metric(moved[harness.Router], "simmer_router_running_calls") == 0 {
				return errors.New("it has none")
			}
			return nil
		})
		// An API server would keep a connection for each write of a burst, and use the oldest only in the next.
		admit := admissionProbe(h)
		burst := func() {
			var writes sync.WaitGroup
			for range 16 {
				writes.Go(func() {
					if err := admit(); err != nil {
						t.Errorf("a write in a burst: %v", err)
					}
				})
			}
			writes.Wait()
		}
		burst()

		connect := serviceProbe(h)
		lose(worker)
		lost := time.Now()
		var probes sync.WaitGroup
		defer probes.Wait()
		probes.Go(func() { expectRecovery(t, "connections to the routers' Service", connect) })
		probes.Go(func() { expectRecovery(t, "admissions", admit) })
		h.Within(recoveryLimit, "the async call is delivered through another router, as its first attempt", func() error {
			if posts := calls.with(fmt.Sprintf("1 %d.", sent)); len(posts) < 2 {
				return fmt.Errorf("the function has had %q", calls.with(""))
			}
			return nil
		})
		t.Logf("the async call was delivered again %.1f s after the loss", time.Since(lost).Seconds())
		probes.Wait()
		burst()
	})
}

func TestSoakLostNodeKeepsAComponentsLastReplica(t *testing.T) {
	h := harness.New(t)
	h.Scale(harness.Webhook, 1)
	worker, moved := moveToWorker(h, harness.Router, harness.Webhook)
	deleted := func(c harness.Component) bool {
		pod := moved[c].DeepCopy()
		err := h.Refresh(pod)
		h.Must(client.IgnoreNotFound(err))
		return err != nil || pod.DeletionTimestamp != nil
	}

	worker.Cut()
	// Both are judged at once, so the router's fate shows that the verdict is in.
	h.Within(pastTheVerdict, "the router, which has other replicas, is deleted", func() error {
		if !deleted(harness.Router) {
			return errors.New("it is still there")
		}
		return nil
	})
	worker.Join()
	h.Eventually("admissions work again", admissionProbe(h))
	if deleted(harness.Webhook) {
		t.Error("the only webhook was deleted")
	}
}

// moveLeaderToWorker is moveToWorker for poolctl's leader, and for a replica of the others.
func moveLeaderToWorker(t *testing.T, h *harness.Harness, others ...harness.Component) *harness.ClusterNode {
	worker, moved := moveToWorker(h, append(others, harness.Poolctl)...)
	for tries := 0; h.Leader().UID != moved[harness.Poolctl].UID; tries++ {
		if tries == 3 {
			t.Fatal("the worker's poolctl does not come to lead")
		}
		h.StopLeader(harness.Poolctl)
	}
	h.AwaitSystem()
	return worker
}

func TestSoakLostNodeHasTheLeaderAndAnInstance(t *testing.T) {
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		h := harness.New(t)
		spreadTo(t, h, moveLeaderToWorker(t, h), harness.Python).loseInstance(lose)
	})
}

// The standby sees neither the leader nor a renewal, and the runtime is too busy for a probe. Only the fetcher speaks for the node.
func TestSoakTroubledNodeOfTheLeaderKeepsABusyCall(t *testing.T) {
	h := harness.New(t)
	worker := moveLeaderToWorker(t, h)
	h.OnlyOn(worker)
	h.Pool("node", harness.Node, 1)
	code := fmt.Sprintf(`module.exports = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, %d)`, pastTheVerdict.Milliseconds())
	h.Function("busy", "node", harness.Files{"index.js": code}, instances(1, 1))
	h.Route("busy")
	h.AwaitInstances("busy", 1)

	leader := h.Leader()
	h.Cut(leader, slices.DeleteFunc(h.Replicas(harness.Poolctl), func(pod *corev1.Pod) bool { return pod.UID == leader.UID })...)
	worker.PauseKubelet()
	if got := h.Call(harness.Request{Path: h.Path("busy")}); got.Body != "timed-out" {
		t.Errorf("got %s after %s, want the function's answer", got, got.Took)
	}
}

func TestSoakLostNodeHasTheLeader(t *testing.T) {
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		h := harness.New(t)
		h.Pool("python", harness.Python, 3)
		worker := moveLeaderToWorker(t, h, harness.Router)
		// Each router that is left must find the next leader.
		routers := slices.DeleteFunc(h.Replicas(harness.Router), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == worker.Name })
		for _, router := range routers {
			h.Function(router.Name, "python", harness.Files{"main.py": pythonSaying("cold")})
			h.Route(router.Name)
		}

		connect := serviceProbe(h)
		lose(worker)
		lost := time.Now()
		var probes sync.WaitGroup
		for _, router := range routers {
			probes.Go(func() {
				err := answers(h.Context(), harness.At(router, 8080), h.Path(router.Name))
				took := time.Since(lost)
				t.Logf("a cold start through %s ended %.1f s after the loss", router.Name, took.Seconds())
				if err != nil || took > recoveryLimit {
					t.Errorf("got %v, want an answer within %s", err, recoveryLimit)
				}
			})
		}
		expectRecovery(t, "connections to the routers' Service", connect)
		probes.Wait()
	})
}

// storeCode creates a function whose code is in the store, and which has no instance.
func (u tenant) storeCode(name string, flags ...string) {
	u.t.Helper()
	u.create(name, u.folder(harness.Files{"main.py": listingCode, "data": aboveInline()}), append(flags, "--lazy")...)
}

// watchReady returns a function that gives the reasons that each Function's Ready condition has had.
func watchReady(h *harness.Harness) func() map[string][]string {
	fromCache := &client.ListOptions{Namespace: h.Namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	watcher, err := h.Client.Watch(h.Context(), &v1alpha1.FunctionList{}, fromCache)
	h.Must(err)
	reasons := map[string][]string{}
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			if function, ok := event.Object.(*v1alpha1.Function); ok && event.Type != watch.Deleted {
				if ready := meta.FindStatusCondition(function.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
					reasons[function.Name] = slices.Compact(append(reasons[function.Name], ready.Reason))
				}
			}
		}
	})
	return func() map[string][]string {
		watcher.Stop()
		watching.Wait()
		return reasons
	}
}

func TestSoakLostNodeHasTheStoreAndItsVolume(t *testing.T) {
	const (
		spares = 4
		// Kubernetes takes up to 55 s to notice, and the store's pod waits 5 s more.
		moveLimit = 80 * time.Second
	)
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		u := newTenant(t)
		u.Pool("python", harness.Python, spares)
		worker, _ := moveToWorker(u.Harness, harness.Store)
		names := []string{"a", "b", "c", "d"}
		for _, name := range names {
			// Each load times out more than once while the store is away.
			u.storeCode(name, "--load-timeout=20s")
		}
		u.Function("inline", "python", harness.Files{"main.py": pythonSaying("inline")})
		u.Route("inline")
		reasons, service := watchReady(u.Harness), u.Service()

		lose(worker)
		lost := time.Now()
		var callers sync.WaitGroup
		defer callers.Wait()
		for _, name := range names {
			callers.Go(func() {
				served, stop := context.WithCancel(t.Context())
				defer stop()
				var longest, first time.Duration
				for _, a := range keepTrying(2*time.Second, func(time.Duration) bool { return served.Err() != nil }, func() error {
					err := answers(u.Context(), service, u.Path(name))
					if err == nil {
						stop()
					}
					return err
				}) {
					switch ended := a.began + a.took; {
					case a.err == nil && (first == 0 || ended < first):
						first = ended
					case a.err == nil:
					case a.took > harness.QueueTimeout+time.Second || !strings.HasPrefix(a.err.Error(), string(api.ReasonStoreUnavailable)):
						t.Errorf("a call to %s at %s got %v after %s, want %s within %s", name, a.began, a.err, a.took, api.ReasonStoreUnavailable, harness.QueueTimeout)
					default:
						longest = max(longest, a.took)
					}
				}
				t.Logf("%s: calls were refused within %.1f s, and the first was answered %.1f s after the loss", name, longest.Seconds(), first.Seconds())
				if first == 0 || first > moveLimit {
					t.Errorf("%s: want an answer within %s", name, moveLimit)
				}
			})
		}
		for _, name := range names {
			u.AwaitReason(getFunction(u.Harness, name), api.ReasonStoreUnavailable)
		}
		t.Logf("every function's status named the store %.1f s after the loss", time.Since(lost).Seconds())
		if got := u.Call(harness.Request{Path: u.Path("inline")}); got.Body != "inline" || got.Took > 10*time.Second {
			t.Errorf("meanwhile, a cold start of inline code got %s after %s", got, got.Took)
		}
		callers.Wait()

		for _, name := range names {
			u.AwaitReason(getFunction(u.Harness, name), api.ReasonReady)
		}
		had := reasons()
		for _, name := range names {
			if want := []string{"Ready", "StoreUnavailable", "Ready"}; !slices.Equal(had[name], want) {
				t.Errorf("%s has had the reasons %v, want %v", name, had[name], want)
			}
		}
		// Those that were claimed before any had told of the store fail too.
		failed := strings.Count(u.Kubectl("get", "events", "--field-selector=reason=StoreUnavailable", `--output=jsonpath={range .items[*]}{.related.name}{"\n"}{end}`), "python-")
		t.Logf("%d pods were lost to the outage", failed)
		if most := len(names) + 4; failed == 0 || failed > most {
			t.Errorf("want 1 to %d", most)
		}
	})
}

func TestSoakLostNodeHasAReplicaOfTheStoreOnS3(t *testing.T) {
	// The API server may dial the replica until it leaves the Service, and gives a dial 30 s.
	const deployLimit = recoveryLimit + 30*time.Second
	storeOnS3(newTenant(t))
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		u := newTenant(t)
		u.Pool("python", harness.Python, 3)
		worker, _ := moveToWorker(u.Harness, harness.Store)
		u.storeCode("cold", "--single-use")
		reasons, service := watchReady(u.Harness), u.Service()

		lose(worker)
		lost := time.Now()
		var caller sync.WaitGroup
		defer caller.Wait()
		caller.Go(func() {
			var longest time.Duration
			calls := keepTrying(2*time.Second, pastRecovery, func() error { return answers(u.Context(), service, u.Path("cold")) })
			for _, a := range calls {
				longest = max(longest, a.took)
				if a.err != nil {
					t.Errorf("a cold start at %s: %v", a.began, a.err)
				}
			}
			t.Logf("the longest of %d cold starts took %.1f s", len(calls), longest.Seconds())
		})
		for i := 0; time.Since(lost) < recoveryLimit/2; i++ {
			began := time.Now()
			u.storeCode(fmt.Sprint("new-", i))
			took := time.Since(began)
			t.Logf("a deploy at %.1f s took %.1f s", began.Sub(lost).Seconds(), took.Seconds())
			if took > deployLimit {
				t.Errorf("that is longer than %s", deployLimit)
			}
		}
		caller.Wait()
		if got := reasons()["cold"]; !slices.Equal(got, []string{"Ready"}) {
			t.Errorf("the function has had the reasons %v, want only Ready", got)
		}
	})
}

func TestSoakLostNodeHasAKRMFunctionsPod(t *testing.T) {
	const queueTimeout = time.Minute
	forEachLoss(t, func(t *testing.T, lose func(*harness.ClusterNode)) {
		h := harness.New(t)
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-krm"}}
		h.Must(h.Refresh(service))
		runner := krmRunner(net.JoinHostPort(service.Spec.ClusterIP, "9445"))
		request := krmRequest{Image: os.Getenv("KRM_IMAGE"), Input: krmList("shop", "")}
		deletePods := func() { h.Must(h.Client.DeleteAllOf(h.Context(), &corev1.Pod{}, client.InNamespace("simmer-krm"))) }
		deletePods()
		t.Cleanup(deletePods)
		worker := h.Workers(1)[0]
		h.OnlyOn(worker)
		h.Eventually("the function's pod runs on the worker", func() error {
			runner.succeeds(t, request)
			if nodes := h.Kubectl("get", "pods", "--namespace=simmer-krm", "--output=jsonpath={.items[*].spec.nodeName}"); nodes != worker.Name {
				return fmt.Errorf("pods are on %q", nodes)
			}
			return nil
		})
		// The scheduler would choose the worker again, which is the emptier and still Ready.
		h.OnlyOn(worker, h.FirstNode())

		lose(worker)
		lost := time.Now()
		response, err := runner.callOnce(t.Context(), request)
		took := time.Since(lost)
		t.Logf("the call ended %.1f s after the loss", took.Seconds())
		if err != nil || !strings.Contains(string(response.Output), "managed-by: krm") || took > queueTimeout {
			t.Errorf("got %+v and %v, want an answer within %s", response, err, queueTimeout)
		}
	})
}
