package revision

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
)

const (
	// restoreWindow is how long a restored revision waits for its Function.
	restoreWindow = 30 * 24 * time.Hour // +limit=restored-revision-wait
	collectors    = 4
)

// A Collector deals with the revisions whose Function is gone. It deletes the
// originals, and gives restored copies to the Function that now has that name.
// Kubernetes' garbage collector could not tell the two apart.
type Collector struct {
	// Client must have the index ByFunction. Live reads past the cache.
	Client client.Client
	Live   client.Reader
	Now    func() time.Time
}

// Register adds the controller to mgr.
func (c *Collector) Register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("revisions").
		For(&v1alpha1.Function{}).
		Watches(&appsv1.ControllerRevision{}, EnqueueFunction()).
		WithOptions(controller.Options{MaxConcurrentReconciles: collectors, NewQueue: informer.NewFairQueue}).
		Complete(c)
}

// Reconcile implements reconcile.Reconciler.
func (c *Collector) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	orphans, err := c.orphans(ctx, request.NamespacedName)
	if len(orphans) == 0 {
		return result, err
	}
	// The cache may be behind, or leave the Function out for its namespace's budget.
	function := &metav1.PartialObjectMetadata{}
	function.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Function"))
	if err := c.Live.Get(ctx, request.NamespacedName, function); client.IgnoreNotFound(err) != nil {
		return result, fmt.Errorf("read Function: %w", err)
	}
	// The newest comes first, so that the latest revision has its number before others need theirs.
	for _, stored := range slices.Backward(orphans) {
		wait := stored.CreationTimestamp.Add(restoreWindow).Sub(c.Now())
		switch {
		case v1alpha1.RevisionOwner(&stored) == function.UID:
		case isOriginal(&stored):
			err = remove(ctx, c.Client, &stored)
		case function.UID != "" && function.DeletionTimestamp == nil:
			err = c.adopt(ctx, function, client.ObjectKeyFromObject(&stored))
		case wait > 0:
			result.RequeueAfter = wait
		default:
			log.FromContext(ctx).Info("Deleting a restored revision whose Function never came", "revision", stored.Name)
			err = remove(ctx, c.Client, &stored)
		}
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	return result, nil
}

// orphans returns the revisions whose Function is not in the cache. Those with an
// owner reference are left to the garbage collector.
func (c *Collector) orphans(ctx context.Context, name types.NamespacedName) ([]appsv1.ControllerRevision, error) {
	var function v1alpha1.Function
	if err := c.Client.Get(ctx, name, &function, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Function: %w", err)
	}
	history, err := list(ctx, c.Client, name)
	return slices.DeleteFunc(history, func(stored appsv1.ControllerRevision) bool {
		owner := v1alpha1.RevisionOwner(&stored)
		return owner == "" || owner == function.UID || metav1.GetControllerOfNoCopy(&stored) != nil
	}), err
}

// adopt stores a restored copy again, with its number, under the name that it has
// as a revision of function.
func (c *Collector) adopt(ctx context.Context, function metav1.Object, key client.ObjectKey) error {
	var restored appsv1.ControllerRevision
	if err := c.Live.Get(ctx, key, &restored); err != nil {
		return client.IgnoreNotFound(err)
	}
	r := decode(&restored, function.GetUID())
	if r == nil {
		log.FromContext(ctx).Info("Deleting a restored revision that holds no Function's spec", "revision", restored.Name)
		return remove(ctx, c.Client, &restored)
	}
	adopted := object(function, *r, restored.Revision)
	if adopted.Name == restored.Name {
		return mark(ctx, c.Client, &restored, function.GetUID())
	}
	err := c.Client.Create(ctx, adopted)
	if apierrors.IsAlreadyExists(err) {
		err = c.Client.Patch(ctx, adopted, client.RawPatch(types.MergePatchType, encode(map[string]int64{"revision": restored.Revision})))
	}
	if err != nil {
		return fmt.Errorf("store restored revision %s: %w", restored.Name, err)
	}
	if err := mark(ctx, c.Client, adopted, function.GetUID()); err != nil {
		return err
	}
	return remove(ctx, c.Client, &restored)
}
