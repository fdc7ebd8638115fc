// Package watch keeps a router's view of Routes, Functions and claimed pods.
package watch

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/internal/spec/routepath"
	"simmer.dev/simmer/internal/x/wakeup"
	"simmer.dev/simmer/router/internal/guard"
	"simmer.dev/simmer/router/internal/routes"
)

// The pause after a refresh is so many times its length, up to a limit.
const (
	pauseFactor = 4
	maxPause    = 25 * time.Millisecond
)

// Slots is told of the functions and instances that are gone.
type Slots interface {
	Instance(id string) *rpc.Instance
	Drop(id string, fault rpc.Fault)
	Refuse(functionUID string, refusal *slots.Refusal)
}

// A View is safe for concurrent use, and calls never wait for a change to it.
type View struct {
	slots     Slots
	guards    *guard.Set
	table     atomic.Pointer[routes.Table]
	functions sync.Map // types.NamespacedName to *metav1.ObjectMeta
	stale     wakeup.Signal
	changed   wakeup.Signal

	// functionsChanged is set when a Function comes or goes.
	functionsChanged atomic.Bool
	// These belong to refresh. routeGuards has the guard of each route that has one.
	budget      routes.Budget
	set         *routes.Set
	routeGuards map[types.NamespacedName]*guard.Guard

	mu sync.Mutex
	// changes are those that refresh has yet to get.
	changes map[types.NamespacedName]*v1alpha1.Route
	// Only refresh changes verdicts, so it reads them without the lock.
	verdicts   map[types.NamespacedName]*rpc.RouteVerdict
	unreported map[types.NamespacedName]*rpc.RouteVerdict
}

// Start returns a view once it is complete, and keeps it current until ctx ends.
func Start(ctx context.Context, informers cache.Informers, table Slots, guards *guard.Set) (*View, error) {
	v := &View{
		slots:       table,
		guards:      guards,
		stale:       wakeup.New(),
		changed:     wakeup.New(),
		set:         routes.NewSet(),
		routeGuards: map[types.NamespacedName]*guard.Guard{},
		changes:     map[types.NamespacedName]*v1alpha1.Route{},
		verdicts:    map[types.NamespacedName]*rpc.RouteVerdict{},
		unreported:  map[types.NamespacedName]*rpc.RouteVerdict{},
	}
	if err := informer.Follow(ctx, informers, functionMetadata(), v.setFunction, v.removeFunction); err != nil {
		return nil, err
	}
	if err := informer.Follow(ctx, informers, &v1alpha1.Route{}, v.setRoute, v.removeRoute); err != nil {
		return nil, err
	}
	if err := informer.Follow(ctx, informers, &corev1.Pod{}, v.setPod, v.removePod); err != nil {
		return nil, err
	}
	v.refresh(ctx, false)
	go v.run(ctx)
	return v, nil
}

// run pauses after each refresh, so that a flood of changes is taken in
// batches, and leaves the cores to the calls.
func (v *View) run(ctx context.Context) {
	for {
		guardsChanged := false
		select {
		case <-ctx.Done():
			return
		case <-v.stale:
		case <-v.guards.Changed():
			guardsChanged = true
		}
		started := time.Now()
		v.refresh(ctx, guardsChanged)
		time.Sleep(min(pauseFactor*time.Since(started), maxPause))
	}
}

// Routes returns the routes that are being served.
func (v *View) Routes() *routes.Table { return v.table.Load() }

// Function returns a Function's metadata, or nil if there is no such Function.
func (v *View) Function(name types.NamespacedName) *metav1.ObjectMeta {
	found, _ := v.functions.Load(name)
	meta, _ := found.(*metav1.ObjectMeta)
	return meta
}

func (v *View) setFunction(function *metav1.PartialObjectMetadata) {
	if function.DeletionTimestamp != nil {
		v.removeFunction(function)
	} else if _, known := v.functions.Swap(client.ObjectKeyFromObject(function), &function.ObjectMeta); !known {
		v.functionsChanged.Store(true)
		v.stale.Send()
	}
}

func (v *View) removeFunction(function *metav1.PartialObjectMetadata) {
	v.functions.Delete(client.ObjectKeyFromObject(function))
	v.slots.Refuse(string(function.UID), &slots.Refusal{Reason: api.ReasonFunctionNotFound, Message: "the function has been deleted"})
	v.functionsChanged.Store(true)
	v.stale.Send()
}

func (v *View) setRoute(route *v1alpha1.Route) { v.change(client.ObjectKeyFromObject(route), route) }

func (v *View) removeRoute(route *v1alpha1.Route) { v.change(client.ObjectKeyFromObject(route), nil) }

func (v *View) change(name types.NamespacedName, route *v1alpha1.Route) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.changes[name] = route
	v.stale.Send()
}

// replaceGuard gives a route, which may be nil, the guard that replaces its last.
func (v *View) replaceGuard(ctx context.Context, name types.NamespacedName, route *routes.Route) {
	before := v.routeGuards[name]
	// Last, so that what both guards share is not stopped in between.
	defer before.Close()
	delete(v.routeGuards, name)
	if route == nil || !route.Valid() {
		return
	}
	route.Guard = v.guards.Open(ctx, route.Route, before)
	if route.Guard != nil {
		v.routeGuards[name] = route.Guard
	}
}

func (v *View) setPod(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil || informer.Finished(pod) || v.runtimeRestarted(pod) {
		v.removePod(pod)
	}
}

func (v *View) runtimeRestarted(pod *corev1.Pod) bool {
	restarts := informer.Restarts(pod)
	if len(restarts) == 0 {
		return false // Most events end here, without the lock that calls take.
	}
	instance := v.slots.Instance(string(pod.UID))
	return restarts[instance.GetRuntimeContainer()] > instance.GetRuntimeRestarts()
}

func (v *View) removePod(pod *corev1.Pod) {
	v.slots.Drop(string(pod.UID), rpc.Fault_FAULT_GONE)
}

// refresh puts a new table in use if the routes have changed, and only then lets
// its verdicts be reported.
func (v *View) refresh(ctx context.Context, guardsChanged bool) {
	v.mu.Lock()
	arrived := v.changes
	v.changes = map[types.NamespacedName]*v1alpha1.Route{}
	v.mu.Unlock()
	standIns := takeStandIns(arrived)
	changes := v.budget.Apply(arrived)
	for name, route := range changes {
		v.replaceGuard(ctx, name, route)
	}
	maps.Copy(changes, standIns)
	affected := slices.Values(v.set.Apply(changes))
	v.table.Store(v.set.Table())

	if v.functionsChanged.Swap(false) || guardsChanged || len(standIns) > 0 {
		affected = v.set.Entries()
	}
	updated := v.newVerdicts(affected)
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.Copy(v.verdicts, updated)
	maps.Copy(v.unreported, updated)
	for name, route := range changes {
		if route == nil && v.verdicts[name] != nil {
			delete(v.verdicts, name)
			v.unreported[name] = &rpc.RouteVerdict{Namespace: name.Namespace, Name: name.Name}
		}
	}
	v.changed.Send()
}

// takeStandIns removes from changes, and returns, what stands for guarded Routes that the cache leaves out.
func takeStandIns(changes map[types.NamespacedName]*v1alpha1.Route) map[types.NamespacedName]*routes.Route {
	standIns := map[types.NamespacedName]*routes.Route{}
	for name, route := range changes {
		if name.Name != informer.Placeholder {
			continue
		}
		delete(changes, name)
		standIns[name] = nil
		if route != nil {
			standIns[name] = routes.Unknown(route)
		}
	}
	return standIns
}

// newVerdicts returns those that differ from the last.
func (v *View) newVerdicts(entries iter.Seq[*routes.Entry]) map[types.NamespacedName]*rpc.RouteVerdict {
	updated := map[types.NamespacedName]*rpc.RouteVerdict{}
	for route := range entries {
		if route.IsUnknown() {
			continue
		}
		name := client.ObjectKeyFromObject(route)
		reason, message := v.verdictOf(route)
		if last := v.verdicts[name]; last == nil || last.GetUid() != string(route.UID) || last.GetGeneration() != route.Generation ||
			last.GetReason() != string(reason) || last.GetMessage() != message {
			updated[name] = &rpc.RouteVerdict{
				Namespace: route.Namespace, Name: route.Name, Uid: string(route.UID), Generation: route.Generation,
				Reason: string(reason), Message: message,
			}
		}
	}
	return updated
}

func (v *View) verdictOf(route *routes.Entry) (reason api.Reason, message string) {
	if refusal := route.Refusal; refusal != nil {
		return refusal.Reason, refusal.Message
	}
	if v.set.Table().HasUnknown(route.Namespace) {
		// Not OverBudget, with which the route would give up its address.
		return api.ReasonAuthUnavailable, "this namespace has more Routes than a router can know, and some of the rest have guards, " +
			"so no request is admitted; delete those that report OverBudget"
	}
	if loser := v.set.DuplicateWithAuth(route); loser != nil {
		return api.ReasonAuthUnavailable, fmt.Sprintf("the Route %q asks for auth on the same paths, so their requests are refused; "+
			"delete this Route to require auth, or that one to admit anyone", loser.Name)
	}
	for _, name := range route.Spec.Functions() {
		if v.Function(types.NamespacedName{Namespace: route.Namespace, Name: name}) == nil {
			return api.ReasonFunctionNotFound, fmt.Sprintf("there is no Function %q in this namespace; create it, or change the route", name)
		}
	}
	if problem := route.Guard.Problem(); problem != nil {
		return problem.Reason, problem.Message
	}
	if route.Shadowed {
		return api.ReasonReady, routepath.Shadowed
	}
	return api.ReasonReady, "every router serves the route"
}

// Changed receives when TakeVerdicts may have something new.
func (v *View) Changed() <-chan struct{} { return v.changed }

// TakeVerdicts returns what the router makes of all Routes, or of those that have
// changed since the last call.
func (v *View) TakeVerdicts(all bool) []*rpc.RouteVerdict {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer clear(v.unreported)
	if all {
		return slices.Collect(maps.Values(v.verdicts))
	}
	return slices.Collect(maps.Values(v.unreported))
}
