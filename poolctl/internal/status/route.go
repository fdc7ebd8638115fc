package status

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/informer"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/trigger"
)

// Routes writes a Route's status once all connected routers agree on it. So
// Ready means live everywhere, and routers need no right to write.
type Routes struct {
	Client client.Client
	Events events.EventRecorder

	trigger trigger.Trigger[reconcile.Request]

	mu       sync.Mutex
	verdicts map[string]map[types.NamespacedName]*rpc.RouteVerdict // by router
}

// Register adds the controller to mgr.
func (w *Routes) Register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Route{}).
		WatchesRawSource(&w.trigger).
		WithOptions(controller.Options{MaxConcurrentReconciles: writers, NewQueue: informer.NewFairQueue}).
		Complete(w)
}

// Reported records a connected router's new verdicts.
func (w *Routes) Reported(router string, verdicts []*rpc.RouteVerdict) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.verdicts == nil {
		w.verdicts = map[string]map[types.NamespacedName]*rpc.RouteVerdict{}
	}
	if w.verdicts[router] == nil {
		w.verdicts[router] = map[types.NamespacedName]*rpc.RouteVerdict{}
	}
	for _, verdict := range verdicts {
		name := types.NamespacedName{Namespace: verdict.GetNamespace(), Name: verdict.GetName()}
		if w.verdicts[router][name] = verdict; verdict.GetUid() == "" {
			delete(w.verdicts[router], name)
		}
		w.trigger.Pull(reconcile.Request{NamespacedName: name}, 0)
	}
}

// Forget stops waiting for a router that has gone.
func (w *Routes) Forget(router string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	gone := w.verdicts[router]
	delete(w.verdicts, router)
	for _, verdicts := range w.verdicts {
		for name, verdict := range verdicts {
			if !proto.Equal(verdict, gone[name]) {
				w.trigger.Pull(reconcile.Request{NamespacedName: name}, 0)
			}
		}
	}
}

// agreed returns the routers' verdict, or nil while they differ.
func (w *Routes) agreed(name types.NamespacedName) *rpc.RouteVerdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	var agreed *rpc.RouteVerdict
	for _, verdicts := range w.verdicts {
		if verdicts[name] == nil || agreed != nil && !proto.Equal(verdicts[name], agreed) {
			return nil
		}
		agreed = verdicts[name]
	}
	return agreed
}

// Reconcile implements reconcile.Reconciler.
func (w *Routes) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var route v1alpha1.Route
	if err := w.Client.Get(ctx, request.NamespacedName, &route); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	verdict := w.agreed(request.NamespacedName)
	if verdict.GetUid() != string(route.UID) || verdict.GetGeneration() != route.Generation {
		return reconcile.Result{}, nil // a report, or the cache's update, follows
	}
	next := route.Status.DeepCopy()
	next.ObservedGeneration = route.Generation
	news := setReady(&next.Conditions, route.Generation, api.Reason(verdict.GetReason()), verdict.GetMessage())
	next.Tenure = tenure(&route, api.Reason(verdict.GetReason()))
	if equality.Semantic.DeepEqual(next, &route.Status) {
		return reconcile.Result{}, nil
	}
	// A merge patch removes a field only if it names it.
	if written, err := merge(ctx, w.Client, &route, struct {
		*v1alpha1.RouteStatus
		Tenure *v1alpha1.RouteTenure `json:"tenure"`
	}{next, next.Tenure}); !written {
		return reconcile.Result{}, err
	}
	if news {
		announce(w.Events, &route, api.Reason(verdict.GetReason()), verdict.GetMessage())
	}
	return reconcile.Result{}, nil
}

// tenure tells routers which of two namespaces came first. It begins anew at each new address.
func tenure(route *v1alpha1.Route, verdict api.Reason) *v1alpha1.RouteTenure {
	switch held, address := route.Status.Tenure, route.Spec.Address(); {
	case address == "" || verdict == api.ReasonRouteConflict || verdict == api.ReasonInvalidRoute:
		return nil
	case held != nil && held.Address == address:
		return held
	default:
		return &v1alpha1.RouteTenure{Address: address, Since: metav1.NowMicro()}
	}
}
