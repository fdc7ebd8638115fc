package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/status"
)

// A world is a cluster with the Function hello, on synctest's clock.
type world struct {
	t       *testing.T
	cluster client.Client
	writes  atomic.Int32
	down    atomic.Bool
	// answer stands for the function, and changes for what a watch sees.
	answer  func(context.Context, delivery.Event) delivery.Result
	changes chan string
	leaders []*Supervisor

	mu    sync.Mutex
	calls []delivery.Event
}

func inWorld(t *testing.T, story func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, changes: make(chan string), answer: func(context.Context, delivery.Event) delivery.Result { return delivery.Result{StatusCode: 200} }}
		kinds := runtime.NewScheme()
		w.must(v1alpha1.AddToScheme(kinds))
		w.cluster = fake.NewClientBuilder().WithScheme(kinds).WithStatusSubresource(&v1alpha1.Trigger{}).WithObjects(function("hello")).
			WithInterceptorFuncs(interceptor.Funcs{
				SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, p client.Patch, _ ...client.SubResourcePatchOption) error {
					if w.writes.Add(1); w.down.Load() {
						return errors.New("down")
					}
					return c.Status().Patch(ctx, o, p)
				},
			}).Build()
		story(w)
	})
}

func function(name string) *v1alpha1.Function {
	return &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// lead starts a replica that believes that it leads.
func (w *world) lead() (stop func()) {
	s := New(Config{
		Cache: w.cluster, Events: &events.FakeRecorder{},
		Status: status.Cluster{Client: w.cluster, Live: w.cluster, Routine: rate.NewLimiter(rate.Inf, 1)},
		Send: func(ctx context.Context, _ delivery.Target, event delivery.Event) delivery.Result {
			w.mu.Lock()
			w.calls = append(w.calls, event)
			w.mu.Unlock()
			return w.answer(ctx, event)
		},
		Watch: func(ctx context.Context, _ *v1alpha1.Trigger, sink feed.Sink) {
			for sink.Ready(); ctx.Err() == nil; {
				select {
				case <-ctx.Done():
				case id := <-w.changes:
					sink.Deliver(ctx, delivery.Event{ID: id, Header: map[string][]string{}})
				}
			}
		},
	})
	w.leaders = append(w.leaders, s)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = s.Start(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

func (w *world) reconcile(name string) {
	for _, s := range w.leaders {
		_, err := s.Reconcile(w.t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: name}})
		w.must(err)
	}
	w.pass(300 * time.Millisecond)
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func everySecond() v1alpha1.TriggerSpec {
	return v1alpha1.TriggerSpec{Function: "hello", Schedule: &v1alpha1.ScheduleTrigger{Cron: "* * * * * *"}}
}

func watching() v1alpha1.TriggerSpec {
	return v1alpha1.TriggerSpec{Function: "hello", Watch: &v1alpha1.WatchTrigger{APIVersion: "v1", Kind: "Pod"}}
}

func (w *world) create(name string, spec v1alpha1.TriggerSpec) {
	w.must(w.cluster.Create(w.t.Context(), &v1alpha1.Trigger{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(name), Generation: 1, CreationTimestamp: metav1.Now(),
	}}))
	w.reconcile(name)
}

func (w *world) get(name string) *v1alpha1.Trigger {
	var trigger v1alpha1.Trigger
	w.must(w.cluster.Get(w.t.Context(), client.ObjectKey{Namespace: "shop", Name: name}, &trigger))
	return &trigger
}

func (w *world) edit(name string, change func(*v1alpha1.Trigger)) {
	trigger := w.get(name)
	trigger.Generation++
	change(trigger)
	w.must(w.cluster.Update(w.t.Context(), trigger))
	w.reconcile(name)
}

func (w *world) wantReason(name string, want api.Reason) {
	w.t.Helper()
	trigger := w.get(name)
	ready := meta.FindStatusCondition(trigger.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason != string(want) || trigger.Status.ObservedGeneration != trigger.Generation {
		w.t.Errorf("got %+v at generation %d, want %s", trigger.Status, trigger.Generation, want)
	}
}

// taken returns the calls since it was last asked.
func (w *world) taken() (calls []delivery.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls, w.calls = w.calls, nil
	return calls
}

func (w *world) wantCalls(want int) {
	w.t.Helper()
	if got := w.taken(); len(got) != want {
		w.t.Errorf("got %d calls, want %d", len(got), want)
	}
}

// hang makes the function take that long, unless its call is cut.
func (w *world) hang(d time.Duration) {
	w.answer = func(ctx context.Context, _ delivery.Event) delivery.Result {
		if !pause.For(ctx, d) {
			return delivery.Result{Reason: api.ReasonInterrupted}
		}
		return delivery.Result{StatusCode: 200}
	}
}

func TestRetries(t *testing.T) {
	failed := delivery.Result{StatusCode: 500, Reason: api.ReasonFunctionError, Message: "oops"}
	outage := delivery.Result{Reason: api.ReasonRouterUnreachable, Message: "away"}
	for name, tc := range map[string]struct {
		answers   []delivery.Result
		lastError string
		delivered bool
	}{
		"until one succeeds":   {[]delivery.Result{failed, failed, {StatusCode: 200}}, "oops", true},
		"up to the limit":      {[]delivery.Result{failed, failed, failed}, "gave up after attempt 3: oops", false},
		"not on 4xx":           {[]delivery.Result{{StatusCode: 429, Reason: api.ReasonFunctionRefused, Message: "no"}}, "gave up after attempt 1: no", false},
		"throughout an outage": {[]delivery.Result{outage, outage, outage, outage, {StatusCode: 200}}, "away", true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var attempts []string
				w.answer = func(_ context.Context, event delivery.Event) delivery.Result {
					attempts = append(attempts, event.ID+"#"+event.Header.Get(api.HeaderAttempt))
					return tc.answers[len(attempts)-1]
				}
				spec := watching()
				spec.Retry = &v1alpha1.Retry{MaxAttempts: 3}
				w.lead()
				w.create("a", spec)
				w.changes <- "id"
				w.pass(time.Hour)
				if want := []string{"id#1", "id#2", "id#3", "id#4", "id#5"}[:len(tc.answers)]; !slices.Equal(attempts, want) {
					t.Errorf("got the attempts %q, want %q", attempts, want)
				}
				if got := w.get("a").Status; got.LastError.Message != tc.lastError || (got.LastDelivery != nil) != tc.delivered {
					t.Errorf("got the error %+v and the delivery %+v", got.LastError, got.LastDelivery)
				}
			})
		})
	}
}

func TestTwoLeadersFireEachTickOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		w.lead()
		w.create("a", everySecond())
		w.pass(time.Minute)
		ids := map[string]bool{}
		calls := w.taken()
		for _, call := range calls {
			ids[call.ID] = true
		}
		if len(calls) != 60 || len(ids) != 60 {
			t.Errorf("got %d calls for %d ticks, want 60 for 60", len(calls), len(ids))
		}
	})
}

func TestTickThatCannotBeRecordedWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Schedule.Cron = "@hourly"
		w.lead()
		w.create("a", spec)
		w.down.Store(true)
		w.pass(150 * time.Minute)
		w.wantCalls(0)
		w.down.Store(false)
		w.pass(time.Minute)
		w.wantCalls(1)
		w.wantReason("a", api.ReasonReady)
	})
}

func TestTriggerWaitsForItsFunctionAndStopsWhenSuspendedOrDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Function = "later"
		w.lead()
		w.create("a", spec)
		w.pass(time.Minute)
		w.wantReason("a", api.ReasonFunctionNotFound)
		w.must(w.cluster.Create(t.Context(), function("later")))
		w.reconcile("a")
		w.pass(3 * time.Second)
		w.wantCalls(3)

		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.pass(time.Minute + 200*time.Millisecond)
		w.wantReason("a", api.ReasonSuspended)
		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = false })
		w.wantCalls(0)
		w.pass(3 * time.Second)
		w.wantCalls(3)

		w.must(w.cluster.Delete(t.Context(), w.get("a")))
		w.reconcile("a")
		w.pass(time.Minute)
		w.wantCalls(0)
	})
}

func TestInvalidTriggerSaysWhy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		w.create("a", v1alpha1.TriggerSpec{Function: "hello"})
		w.wantReason("a", api.ReasonInvalidTrigger)
	})
}

func TestFireRunsOncePerValueEvenWhileSuspended(t *testing.T) {
	inWorld(t, func(w *world) {
		spec := everySecond()
		spec.Suspend, spec.Schedule.Body = true, "usual"
		stop := w.lead()
		w.create("a", spec)
		for id, body := range map[string]string{"plain": "usual", "own": "special", "empty": ""} {
			w.edit("a", func(a *v1alpha1.Trigger) {
				a.Annotations = map[string]string{api.AnnotationFire: id}
				if id != "plain" {
					a.Annotations[api.AnnotationFireBody] = body
				}
			})
			w.reconcile("a")
			calls, last := w.taken(), w.get("a").Status.LastFire
			if len(calls) != 1 || string(calls[0].Body) != body || last.EventID != id || last.StatusCode != http.StatusOK {
				t.Errorf("%s: got the calls %+v and the outcome %+v", id, calls, last)
			}
		}
		stop()
		w.lead()
		w.reconcile("a")
		w.wantCalls(0)
	})
}

func TestBusyTriggerWritesItsStatusSeldomButLast(t *testing.T) {
	inWorld(t, func(w *world) {
		stop := w.lead()
		w.create("a", watching())
		for i := range 6000 {
			w.changes <- fmt.Sprint(i)
			time.Sleep(10 * time.Millisecond)
		}
		stop()
		if writes, last := w.writes.Load(), w.get("a").Status.LastDelivery; writes > 18 || last.EventID != "5999" {
			t.Errorf("got %d writes in a minute, ending with %+v; want at most 18, ending with 5999", writes, last)
		}
	})
}

func TestStuckTriggerHoldsUpNeitherOthersNorItsOwnEditsNorAnExit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang(time.Hour)
		stop := w.lead()
		w.create("stuck", watching())
		w.changes <- "1"
		w.edit("stuck", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.create("other", everySecond())
		w.pass(time.Second)
		w.wantCalls(2)
		w.pass(drainTimeout)
		w.wantReason("stuck", api.ReasonSuspended)

		began := time.Now()
		stop()
		if took, last := time.Since(began), w.get("other").Status.LastError; took != drainTimeout || last.Reason != string(api.ReasonInterrupted) {
			t.Errorf("stopping took %s and left %+v, want %s and Interrupted", took, last, drainTimeout)
		}
	})
}

func TestEditLeavesATicksCallRunning(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang(time.Hour)
		w.lead()
		w.create("a", everySecond())
		w.pass(time.Second)
		w.edit("a", func(a *v1alpha1.Trigger) { a.Spec.Suspend = true })
		w.pass(2 * time.Hour)
		if got := w.get("a").Status; got.LastDelivery == nil || got.LastError != nil {
			t.Errorf("got the delivery %+v and the error %+v, want the call to finish", got.LastDelivery, got.LastError)
		}
	})
}

func TestMetricsComeAndGoWithTheirTrigger(t *testing.T) {
	inWorld(t, func(w *world) {
		w.lead()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(w.leaders[0])
		gather := func() string {
			families, err := registry.Gather()
			w.must(err)
			var values []string
			for _, family := range families {
				for _, series := range family.GetMetric() {
					values = append(values, fmt.Sprint(strings.TrimPrefix(family.GetName(), "simmer_trigger_"), "=", series.GetCounter().GetValue()+series.GetGauge().GetValue()))
				}
			}
			return strings.Join(values, " ")
		}
		w.create("a", everySecond())
		w.pass(2 * time.Second)
		if got, want := gather(), "attempts_total=2 backlog_events=0 events_total=2 events_total=0 ready=1 warnings_total=0"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		w.must(w.cluster.Delete(t.Context(), w.get("a")))
		w.reconcile("a")
		if got := gather(); got != "" {
			t.Errorf("got %q after the deletion, want nothing", got)
		}
	})
}
