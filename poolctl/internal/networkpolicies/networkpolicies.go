// Package networkpolicies keeps a NetworkPolicy for each pool, for as long as
// it has a Deployment or a pod.
package networkpolicies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/network/isolation"
	"simmer.dev/simmer/internal/x/clip"
)

// ReasonNotIsolated is that of the pool's Event, and of its functions' condition.
const ReasonNotIsolated api.Reason = "PoolNotIsolated"

// maxCauseBytes keeps a message within the 1 KiB of an Event's note.
const maxCauseBytes = 600

// A pool is open while its policy is missing, so retries stay closer than a controller's usually do.
const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 30 * time.Second
)

const podsPerPage = 50

// Register has mgr keep the policies while it leads. Simmer is installed in the namespace system.
func Register(ctx context.Context, mgr manager.Manager, recorder events.EventRecorder, refusals *Refusals, system string) error {
	if err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byPool, environmentOf),
		mgr.GetFieldIndexer().IndexField(ctx, &appsv1.Deployment{}, byPool, environmentOf),
	); err != nil {
		return fmt.Errorf("index the members of pools: %w", err)
	}
	toPool := handler.EnqueueRequestsFromMapFunc(poolOf)
	memberChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return memberOf(e.ObjectOld) != memberOf(e.ObjectNew)
	}}
	return builder.ControllerManagedBy(mgr).Named("networkpolicy").
		Watches(&corev1.Pod{}, toPool, builder.WithPredicates(memberChanged)).
		Watches(&appsv1.Deployment{}, toPool, builder.WithPredicates(memberChanged)).
		Watches(&networkingv1.NetworkPolicy{}, toPool).
		WithOptions(controller.Options{
			NewQueue:    informer.NewFairQueue,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
		}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: recorder, refusals: refusals, system: system})
}

// poolOf returns a request whose name is an environment.
func poolOf(_ context.Context, object client.Object) []reconcile.Request {
	environment := memberOf(object).environment
	if policy, ok := object.(*networkingv1.NetworkPolicy); ok {
		environment = policy.Labels[api.LabelEnvironment]
	}
	if environment == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: object.GetNamespace(), Name: environment}}}
}

type reconciler struct {
	client   client.Client
	live     client.Reader
	events   events.EventRecorder
	refusals *Refusals
	system   string
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := isolation.Pool{Namespace: request.Namespace, Environment: request.Name}
	members, err := r.list(ctx, client.InNamespace(pool.Namespace), client.MatchingFields{byPool: pool.Environment})
	if err != nil {
		return reconcile.Result{}, err
	}
	if len(members) == 0 {
		if err := r.refusals.set(ctx, request.NamespacedName, ""); err != nil {
			return reconcile.Result{}, err
		}
		return r.remove(ctx, pool)
	}
	for _, object := range members {
		memberOf(object).addPorts(&pool)
	}
	err = r.write(ctx, pool.Policy(r.system))
	if err == nil {
		return reconcile.Result{}, r.refusals.set(ctx, request.NamespacedName, "")
	}
	// A policy that has just been deleted or changed brings another request.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	message := fmt.Sprintf("other namespaces may reach the pool's functions, because its NetworkPolicy cannot be written: %s; "+
		"change the quota, admission rule or role that refuses it, and poolctl will write it within %s", clip.To(err.Error(), maxCauseBytes), slowestRetry)
	r.events.Eventf(members[0], nil, corev1.EventTypeWarning, string(ReasonNotIsolated), "Isolate", "%s", message)
	return reconcile.Result{}, errors.Join(fmt.Errorf("write the pool's NetworkPolicy: %w", err), r.refusals.set(ctx, request.NamespacedName, message))
}

// list returns Deployments and then pods, which the caller must not modify.
func (r *reconciler) list(ctx context.Context, options ...client.ListOption) ([]client.Object, error) {
	var deployments appsv1.DeploymentList
	var pods corev1.PodList
	options = append(options, client.UnsafeDisableDeepCopy)
	if err := errors.Join(r.client.List(ctx, &deployments, options...), r.client.List(ctx, &pods, options...)); err != nil {
		return nil, fmt.Errorf("read the pool: %w", err)
	}
	var objects []client.Object
	for i := range deployments.Items {
		objects = append(objects, &deployments.Items[i])
	}
	for i := range pods.Items {
		objects = append(objects, &pods.Items[i])
	}
	return objects, nil
}

func (r *reconciler) write(ctx context.Context, want *networkingv1.NetworkPolicy) error {
	var have networkingv1.NetworkPolicy
	switch err := r.client.Get(ctx, client.ObjectKeyFromObject(want), &have); {
	case apierrors.IsNotFound(err):
		err = r.client.Create(ctx, want.DeepCopy())
		// One that has lost its labels is not in the cache.
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	case err != nil:
		return err
	case isolation.IsManaged(&have) && equality.Semantic.DeepEqual(have.Spec, want.Spec):
		return nil
	}
	log.FromContext(ctx).Info("Rewriting a NetworkPolicy", "policy", want.Name)
	want.ResourceVersion = have.ResourceVersion // If that is empty, the update replaces whatever is there.
	return r.client.Update(ctx, want)
}

func (r *reconciler) remove(ctx context.Context, pool isolation.Pool) (reconcile.Result, error) {
	var policy networkingv1.NetworkPolicy
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: isolation.Name(pool.Environment)}, &policy); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	switch needed, err := r.hasPod(ctx, pool); {
	case err != nil:
		return reconcile.Result{}, err
	case needed:
		return reconcile.Result{RequeueAfter: slowestRetry}, nil
	}
	if err := r.client.Delete(ctx, &policy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("delete the pool's NetworkPolicy: %w", err)
	}
	return reconcile.Result{}, nil
}

// hasPod asks the API server, since the cache leaves out what is beyond a namespace's budget.
func (r *reconciler) hasPod(ctx context.Context, pool isolation.Pool) (bool, error) {
	for next := ""; ; {
		var page corev1.PodList
		if err := r.live.List(ctx, &page, client.InNamespace(pool.Namespace), client.MatchingLabels{api.LabelEnvironment: pool.Environment},
			client.Limit(podsPerPage), client.Continue(next)); err != nil {
			return false, fmt.Errorf("list the pool's pods: %w", err)
		}
		found := slices.ContainsFunc(page.Items, func(pod corev1.Pod) bool { return memberOf(&pod).environment != "" })
		if found || page.Continue == "" {
			return found, nil
		}
		next = page.Continue
	}
}
