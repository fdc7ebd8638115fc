package supervisor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/schedule"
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

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, changes: make(chan string), answer: func(context.Context, delivery.Event) delivery.Result { return delivery.Result{StatusCode: 200} }}
		kinds := runtime.NewScheme()
		w.must(v1alpha1.AddToScheme(kinds))
		w.cluster = fake.NewClientBuilder().WithScheme(kinds).WithStatusSubresource(&v1alpha1.Trigger{}).WithObjects(function("hello")).
			WithInterceptorFuncs(interceptor.Funcs{
				SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, p client.Patch, _ ...client.SubResourcePatchOption) error {
					w.writes.Add(1)
					if w.down.Load() {
						return errors.New("down")
					}
					return c.Status().Patch(ctx, o, p)
				},
			}).Build()
		test(w)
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
		Drivers: map[string]feed.Driver{
			"schedule": schedule.NewDriver(),
			"watch":    {NewSource: func() feed.Source { return feed.SourceFunc(w.watch) }},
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
	w.t.Cleanup(s.Wait)
	w.t.Cleanup(stop)
	return stop
}

func (w *world) watch(ctx context.Context, _ *v1alpha1.Trigger, sink feed.Sink) {
	for sink.SetReady(); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case id := <-w.changes:
			sink.Deliver(ctx, delivery.Event{ID: id, Header: map[string][]string{}})
		}
	}
}

// change returns once the watch has done what it can with a change, so that no edit overtakes its call.
func (w *world) change(id string) {
	w.changes <- id
	synctest.Wait()
}

func (w *world) reconcile() {
	for _, s := range w.leaders {
		_, err := s.Reconcile(w.t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop"}})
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
	w.reconcile()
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
	w.reconcile()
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
