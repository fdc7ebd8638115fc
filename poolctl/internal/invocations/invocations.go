// Package invocations deletes Invocations when they expire, so that their users
// need only the right to create them.
package invocations

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc/invocation"
)

// Register has mgr delete expired Invocations while it leads.
func Register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Invocation{}).
		WithOptions(controller.Options{NewQueue: informer.NewFairQueue}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), sweeper{mgr.GetClient(), time.Now}))
}

type sweeper struct {
	client client.Writer
	now    func() time.Time
}

func (s sweeper) Reconcile(ctx context.Context, stored *v1alpha1.Invocation) (reconcile.Result, error) {
	if left := invocation.Expiry(stored).Sub(s.now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(s.client.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
}
