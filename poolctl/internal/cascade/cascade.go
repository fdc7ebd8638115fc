// Package cascade deletes the Route that was made with a Function once that
// Function is gone. Package routeowner says why the garbage collector cannot.
package cascade

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/routeowner"
)

// Register adds the controller to mgr.
func Register(mgr manager.Manager) error {
	enqueue := handler.TypedEnqueueRequestsFromMapFunc(requestsFor)
	return builder.TypedControllerManagedBy[request](mgr).
		Named("route-owner").
		Watches(&v1alpha1.Route{}, enqueue).
		Watches(&v1alpha1.Function{}, enqueue).
		Complete(&routes{cached: mgr.GetClient(), live: mgr.GetAPIReader()})
}

// A request is about the Route and the Function of one name.
type request struct {
	types.NamespacedName
	// orphaning is the UID of a Function that is deleted with --cascade=orphan, of
	// which there may be no trace by the time the request is handled.
	orphaning types.UID
}

func requestsFor(_ context.Context, object client.Object) []request {
	r := request{NamespacedName: client.ObjectKeyFromObject(object)}
	if object.GetDeletionTimestamp() != nil && controllerutil.ContainsFinalizer(object, metav1.FinalizerOrphanDependents) {
		r.orphaning = object.GetUID()
	}
	return []request{r}
}

type routes struct {
	cached client.Client
	live   client.Reader
}

// Reconcile implements reconcile.TypedReconciler.
func (r *routes) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	var route v1alpha1.Route
	err := r.cached.Get(ctx, req.NamespacedName, &route)
	if err == nil {
		err = r.settle(ctx, &route, req.orphaning)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // The cache's update follows.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (r *routes) settle(ctx context.Context, route *v1alpha1.Route, orphaning types.UID) error {
	owner, owned := routeowner.Of(route)
	if !owned {
		return nil
	}
	function, err := r.functionUID(ctx, client.ObjectKeyFromObject(route), owner)
	if err != nil {
		return err
	}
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
