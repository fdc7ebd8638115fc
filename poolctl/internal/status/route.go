package status

import (
	"context"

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
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/spec/routepath"
	"simmer.dev/simmer/poolctl/internal/requeue"
)

// Routes writes a Route's status once all connected routers agree on it, or the
// worst of their verdicts if they go on differing. So Ready means live everywhere,
// and routers need no right to write.
type Routes struct {
	Client client.Client
	Events events.EventRecorder

	requeue  requeue.Source
	verdicts verdicts
}

// Register adds the controller to mgr.
func (w *Routes) Register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Route{}).
		WatchesRawSource(&w.requeue).
		WithOptions(controller.Options{MaxConcurrentReconciles: writers, NewQueue: informer.NewFairQueue}).
		Complete(w)
}

// Reported records a connected router's new verdicts.
func (w *Routes) Reported(router string, reported []*rpc.RouteVerdict) {
	isNew := w.verdicts.record(router, reported)
	for _, verdict := range reported {
		w.reconcile(nameIn(verdict))
	}
	if isNew {
		// It says nothing of a Route that it lacks.
		w.reconcile(w.verdicts.differing(router)...)
	}
}

// Forget stops waiting for a router that has gone.
func (w *Routes) Forget(router string) {
	differed := w.verdicts.differing(router)
	w.verdicts.forgetRouter(router)
	w.reconcile(differed...)
}

func (w *Routes) reconcile(names ...types.NamespacedName) {
	for _, name := range names {
		w.requeue.Add(name, 0)
	}
}

// Reconcile implements reconcile.Reconciler.
func (w *Routes) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var route v1alpha1.Route
	if err := w.Client.Get(ctx, request.NamespacedName, &route); err != nil {
		w.verdicts.forgetRoute(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	outcome, wait := w.verdicts.decide(&route)
	if outcome == nil {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	next := route.Status.DeepCopy()
	if outcome.applied {
		next.ObservedGeneration = route.Generation
	}
	newReason := setReady(&next.Conditions, route.Generation, outcome.reason, outcome.message)
	// One router's stale view must not cost a Route its address.
	if outcome.unanimous || !routepath.Unserved(outcome.reason) {
		next.Tenure = heldSince(&route, outcome.reason)
	}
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
	if newReason {
		recordReason(w.Events, &route, outcome.reason, outcome.message)
	}
	return reconcile.Result{}, nil
}

// heldSince tells routers which of two namespaces came first. It begins anew at each new address.
func heldSince(route *v1alpha1.Route, verdict api.Reason) *v1alpha1.RouteTenure {
	switch held, address := route.Status.Tenure, route.Spec.Address(); {
	case address == "" || routepath.Unserved(verdict):
		return nil
	case held != nil && held.Address == address:
		return held
	default:
		return &v1alpha1.RouteTenure{Address: address, Since: metav1.NowMicro()}
	}
}
