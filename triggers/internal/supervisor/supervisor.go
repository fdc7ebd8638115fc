// Package supervisor runs each Trigger on goroutines of its own, so that none can
// hold up another.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/status"
)

const (
	// workers is how many namespaces are reconciled at once.
	workers = 8
	// refusalsPerSecond is how fast a namespace's Triggers are told that they are over budget.
	refusalsPerSecond = 20
)

// Config is what triggers run on.
type Config struct {
	// Cache holds Triggers and the metadata of Functions, as CacheOptions leaves them.
	Cache  client.Reader
	Status status.Cluster
	Events events.EventRecorder
	// Send makes one attempt at a call.
	Send func(context.Context, delivery.Target, delivery.Event) delivery.Result
	// Drivers has one for each of triggerspec.Kinds, by its name.
	Drivers map[string]feed.Driver
}

// A Supervisor keeps a runner for each Trigger that is within budget, while its replica leads.
type Supervisor struct {
	config Config
	// leading ends, by stopLeading, when the replica stops.
	leading     context.Context
	stopLeading context.CancelFunc
	// sources counts the runners that may still take events, and running those that have not returned.
	sources, running sync.WaitGroup

	// mu guards tenants and each one's runners. Only its own reconciliation changes a
	// tenant, and so that reads it without the lock.
	mu      sync.Mutex
	tenants map[string]*tenant
}

// A tenant is a namespace that has Triggers.
type tenant struct {
	runners  map[string]*runner
	writes   status.NamespaceLimits
	refusals *rate.Limiter
	// refused says that a status may have been written which the cache has yet to see.
	refused bool
}

// New returns a Supervisor that runs nothing yet.
func New(config Config) *Supervisor {
	s := &Supervisor{config: config, tenants: map[string]*tenant{}}
	s.leading, s.stopLeading = context.WithCancel(context.Background())
	return s
}

// Register adds the Supervisor to a manager that was made with CacheOptions.
func (s *Supervisor) Register(mgr manager.Manager) error {
	if err := mgr.Add(s); err != nil {
		return err
	}
	// However much a namespace changes, it has one place in the queue.
	byNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(mgr).Named("triggers").
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Watches(&v1alpha1.Trigger{}, byNamespace, builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*v1alpha1.Trigger), e.ObjectNew.(*v1alpha1.Trigger)
			// A runner's last write may land after the one that says why it was stopped.
			overwritten := saysOverBudget(before) && !saysOverBudget(after)
			return !sameDesiredState(before, after) || overwritten
		}})).
		WatchesMetadata(&v1alpha1.Function{}, byNamespace, builder.WithPredicates(predicate.Funcs{
			UpdateFunc: func(event.UpdateEvent) bool { return false },
		})).
		Complete(s)
}

// sameDesiredState reports whether two versions of a Trigger ask the same of its runner.
func sameDesiredState(a, b *v1alpha1.Trigger) bool {
	return a.UID == b.UID && a.Generation == b.Generation && a.Annotations[api.AnnotationFire] == b.Annotations[api.AnnotationFire]
}

// Start returns when ctx has ended and every trigger has stopped. The manager keeps
// the lease until then, so the next leader finds the last status. At-most-once calls get
// drainTimeout to end, so that few overlap with the next leader's; slower ones go on without the lease.
func (s *Supervisor) Start(ctx context.Context) error {
	<-ctx.Done()
	s.mu.Lock()
	s.stopLeading()
	s.mu.Unlock()
	drained := make(chan struct{})
	go func() {
		s.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
		s.sources.Wait()
	}
	return nil
}

// Wait returns when the calls that outlasted Start have ended.
func (s *Supervisor) Wait() { s.running.Wait() }

// Reconcile tells the runners of a namespace what is wanted of them, and never waits for them.
func (s *Supervisor) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.TriggerList
	if err := s.config.Cache.List(ctx, &list, client.InNamespace(request.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list the triggers: %w", err)
	}
	admitted, refused := admit(list.Items)
	t := s.pruneRunners(request.Namespace, admitted)
	if len(list.Items) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.tenants, request.Namespace)
		return reconcile.Result{}, nil
	}
	var errs []error
	for _, trigger := range admitted {
		errs = append(errs, s.syncRunner(ctx, t, trigger))
	}
	var result reconcile.Result
	for _, r := range refused {
		if saysOverBudget(r.trigger) {
			continue
		}
		if !t.refusals.Allow() {
			result.RequeueAfter = time.Second
			break
		}
		errs = append(errs, s.refuse(ctx, t, r))
	}
	if err := errors.Join(errs...); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// pruneRunners aborts the other runners of a namespace, and returns its tenant.
func (s *Supervisor) pruneRunners(namespace string, triggers []*v1alpha1.Trigger) *tenant {
	wanted := sets.New[types.UID]()
	for _, trigger := range triggers {
		wanted.Insert(trigger.UID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[namespace]
	if t == nil {
		t = &tenant{runners: map[string]*runner{}, writes: status.NewNamespaceLimits(), refusals: rate.NewLimiter(refusalsPerSecond, refusalsPerSecond)}
		s.tenants[namespace] = t
	}
	for name, r := range t.runners {
		if !wanted.Has(r.uid) {
			r.abort()
			delete(t.runners, name)
		}
	}
	return t
}

// syncRunner gives a Trigger's runner its desired state, and starts the runner if there is none.
func (s *Supervisor) syncRunner(ctx context.Context, t *tenant, cached *v1alpha1.Trigger) error {
	r := t.runners[cached.Name]
	var trigger *v1alpha1.Trigger
	switch {
	case r != nil && (sameDesiredState(r.lastSent, cached) || r.lastSent.Generation > cached.Generation):
		trigger = r.lastSent
	case r == nil && t.refused:
		trigger = &v1alpha1.Trigger{}
		if err := s.config.Status.Live.Get(ctx, client.ObjectKeyFromObject(cached), trigger); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read the trigger %s: %w", cached.Name, err)
		}
		if trigger.UID != cached.UID {
			return nil // The cache is about to see that it has gone.
		}
		trim(trigger)
	default:
		trigger = cached.DeepCopy()
	}
	err := s.config.Cache.Get(ctx, client.ObjectKey{Namespace: trigger.Namespace, Name: trigger.Spec.Function}, functionMetadata())
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("find the function %s: %w", trigger.Spec.Function, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leading.Err() != nil {
		return nil
	}
	if r == nil {
		r = newRunner(&s.config, status.NewWriter(s.config.Status, t.writes, trigger), trigger)
		t.runners[trigger.Name] = r
		s.sources.Add(1)
		s.running.Go(func() { r.run(s.leading, s.sources.Done) })
	}
	r.desired.put(desiredState{trigger, apierrors.IsNotFound(err)})
	if r.lastSent != trigger {
		r.fires.put(trigger)
	}
	r.lastSent = trigger
	return nil
}

// refuse says in a Trigger's status that it is over budget.
func (s *Supervisor) refuse(ctx context.Context, t *tenant, r refusal) error {
	t.refused = true
	ready := readyCondition(r.trigger, api.ReasonOverBudget, "with this Trigger, the namespace would have more than "+r.excess)
	writer := status.NewWriter(s.config.Status, t.writes, r.trigger)
	writer.Set(status.Ready, func(s *v1alpha1.TriggerStatus) {
		s.ObservedGeneration = ready.ObservedGeneration
		meta.SetStatusCondition(&s.Conditions, ready)
	})
	return writer.Flush(ctx)
}
