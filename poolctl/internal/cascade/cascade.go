// Package cascade deletes the Route that was made with a Function once that
// Function is gone. Package routeowner says why the garbage collector cannot.
package cascade

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/spec/routeowner"
)

// Register adds the controller to mgr.
func Register(mgr manager.Manager) error {
	r := &routes{cached: mgr.GetClient(), live: mgr.GetAPIReader()}
	return builder.ControllerManagedBy(mgr).
		Named("route-owner").
		For(&v1alpha1.Route{}).
		Watches(&v1alpha1.Function{}, handler.EnqueueRequestsFromMapFunc(r.noteFunction)).
		WithOptions(controller.Options{NewQueue: informer.NewFairQueue}).
		Complete(r)
}

// routes reconciles the Route and the Function of one name.
type routes struct {
	cached client.Client
	live   client.Reader
	// orphaning has, by name, the UID of each Function that is deleted with --cascade=orphan.
	// There may be no other trace of it by the time an earlier request is handled.
	orphaning sync.Map
}

func (r *routes) noteFunction(_ context.Context, function client.Object) []reconcile.Request {
	key := client.ObjectKeyFromObject(function)
	if function.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(function, metav1.FinalizerOrphanDependents) {
		r.orphaning.Store(key, function.GetUID())
	}
	return []reconcile.Request{{NamespacedName: key}}
}

// Reconcile implements reconcile.Reconciler.
func (r *routes) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	noted, _ := r.orphaning.Load(req.NamespacedName)
	var route v1alpha1.Route
	err := r.cached.Get(ctx, req.NamespacedName, &route)
	if err == nil {
		err = r.syncOwner(ctx, &route)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // The cache's update follows.
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	r.orphaning.CompareAndDelete(req.NamespacedName, noted)
	return reconcile.Result{}, nil
}

func (r *routes) syncOwner(ctx context.Context, route *v1alpha1.Route) error {
	owner, owned := routeowner.Of(route)
	if !owned {
		return nil
	}
	key := client.ObjectKeyFromObject(route)
	function, err := r.functionUID(ctx, key, owner)
	if err != nil {
		return err
	}
	// This is read last, since event handlers run a little behind the cache.
	orphaning, _ := r.orphaning.Load(key)
	next := route.DeepCopy()
	switch {
	case owner == "" && function == "":
		return nil // It was restored before its Function.
	case owner == "":
		routeowner.Set(next, function)
	case owner == orphaning, owner != function && routeowner.Repointed(route):
		routeowner.Remove(next)
	case owner == function:
		routeowner.Set(next, function)
	default:
		log.FromContext(ctx).Info("Deleting a Route with its Function", "namespace", route.Namespace, "route", route.Name)
		return r.cached.Delete(ctx, route, client.Preconditions{UID: &route.UID, ResourceVersion: &route.ResourceVersion})
	}
	if equality.Semantic.DeepEqual(next.ObjectMeta, route.ObjectMeta) {
		return nil
	}
	return r.saveOwner(ctx, route, next)
}

// saveOwner names the one annotation in its patch. The cache holds no others, so a
// patch made by comparison would remove them all with it.
func (r *routes) saveOwner(ctx context.Context, route, next *v1alpha1.Route) error {
	var owner *string
	if value, ok := next.Annotations[routeowner.Annotation]; ok {
		owner = &value
	}
	metadata := map[string]any{"uid": route.UID, "annotations": map[string]*string{routeowner.Annotation: owner}}
	if len(next.OwnerReferences) != len(route.OwnerReferences) {
		metadata["ownerReferences"], metadata["resourceVersion"] = next.OwnerReferences, route.ResourceVersion
	}
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	return r.cached.Patch(ctx, next, client.RawPatch(types.MergePatchType, patch))
}

// functionUID returns the UID of the Function of a name, or "" if there is none. The
// cache may lag, so it is believed only if it has the expected one.
func (r *routes) functionUID(ctx context.Context, key client.ObjectKey, expected types.UID) (types.UID, error) {
	var cached v1alpha1.Function
	if err := r.cached.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if cached.UID == expected {
		return expected, nil
	}
	var live metav1.PartialObjectMetadata
	live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Function"))
	if err := r.live.Get(ctx, key, &live); err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("get Function %s: %w", key, err)
	}
	return live.UID, nil
}
