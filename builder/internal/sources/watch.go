package sources

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/source/prepare"
)

// The cache's indexes.
const (
	byEnvironment = "environment"
	byConfigMap   = "configMap"
)

const (
	functionKind = "Function"
	workers      = 4
)

var jobKind = batchv1.SchemeGroupVersion.WithKind("Job")

// CacheOptions keeps the cache to the builder's own Jobs and pods, and to little
// of everything else.
func CacheOptions() cache.Options {
	ours := cache.ByObject{Label: informer.Having(api.LabelJob)}
	return cache.Options{
		ByObject:         map[client.Object]cache.ByObject{&batchv1.Job{}: ours, &corev1.Pod{}: ours},
		DefaultTransform: trim,
	}
}

// What one namespace may have in the cache. Functions get as much as in poolctl, which
// keeps more of each, and so says in its status when one is left out.
const (
	maxFunctions, maxFunctionBytes = 10_000, 48 << 20
	// Of each other kind.
	maxObjects     = 20_000   // +limit=builder-namespace-objects
	maxObjectBytes = 32 << 20 // +limit=builder-namespace-object-bytes
)

// Budgets covers every kind that the builder caches.
func Budgets() []informer.Budget {
	budgets := []informer.Budget{
		{Kind: &v1alpha1.Function{}, Objects: maxFunctions, Bytes: maxFunctionBytes},
		{Kind: &appsv1.Deployment{}, Objects: maxObjects, Bytes: maxObjectBytes},
	}
	for _, kind := range []schema.GroupVersionKind{jobKind, corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("ConfigMap")} {
		metadata := &metav1.PartialObjectMetadata{}
		metadata.SetGroupVersionKind(kind)
		budgets = append(budgets, informer.Budget{Kind: metadata, Objects: maxObjects, Bytes: maxObjectBytes})
	}
	return budgets
}

func trim(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		informer.TrimMeta(object)
		object.SetLabels(informer.Only(object.GetLabels(), api.LabelJob, batchv1.JobNameLabel))
	}
	switch object := cached.(type) {
	case *appsv1.Deployment:
		object.Status = appsv1.DeploymentStatus{}
		if poolEnvironment(object) == nil {
			object.Spec = appsv1.DeploymentSpec{}
		}
	case *v1alpha1.Function:
		var indexed v1alpha1.FunctionSpec
		if object.Status.Source != nil || prepare.Needed(&object.Spec) { // See isRelevant.
			indexed.Environment, indexed.Source.ConfigMap = object.Spec.Environment, object.Spec.Source.ConfigMap
		}
		object.OwnerReferences, object.Spec, object.Status = nil, indexed, v1alpha1.FunctionStatus{}
	}
	return cached, nil
}

// isRelevant reports whether the builder has to do with a Function from the cache.
func isRelevant(object client.Object) bool { return functionEnvironment(object) != nil }

func poolEnvironment(object client.Object) []string {
	return nonEmpty(object.(*appsv1.Deployment).Spec.Template.Labels[api.LabelEnvironment])
}

func functionEnvironment(object client.Object) []string {
	return nonEmpty(object.(*v1alpha1.Function).Spec.Environment)
}

func functionConfigMap(object client.Object) []string {
	if source := object.(*v1alpha1.Function).Spec.Source.ConfigMap; source != nil {
		return nonEmpty(source.Name)
	}
	return nil
}

func nonEmpty(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// Register adds the reconciler to a manager that was made with CacheOptions.
func (r *Reconciler) Register(ctx context.Context, mgr manager.Manager) error {
	r.initLimits()
	indexer := mgr.GetFieldIndexer()
	if err := errors.Join(
		indexer.IndexField(ctx, &appsv1.Deployment{}, byEnvironment, poolEnvironment),
		indexer.IndexField(ctx, &v1alpha1.Function{}, byEnvironment, functionEnvironment),
		indexer.IndexField(ctx, &v1alpha1.Function{}, byConfigMap, functionConfigMap),
	); err != nil {
		return err
	}
	edited := predicate.GenerationChangedPredicate{}
	// A status may land just after the edit that made it needless, and must then be removed.
	functions := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return isRelevant(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			was, is := isRelevant(e.ObjectOld), isRelevant(e.ObjectNew)
			return was != is || is && (edited.Update(e) || e.ObjectOld.GetUID() != e.ObjectNew.GetUID())
		},
	}
	return builder.ControllerManagedBy(mgr).Named("sources").
		For(&v1alpha1.Function{}, builder.WithPredicates(functions)).
		Watches(&appsv1.Deployment{}, r.indexed(byEnvironment, poolEnvironment), builder.WithPredicates(edited)).
		WatchesMetadata(&corev1.ConfigMap{}, r.indexed(byConfigMap, func(o client.Object) []string { return []string{o.GetName()} })).
		WatchesMetadata(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(ownersOfJob)).
		WatchesMetadata(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.ownersOfPod)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, ReconciliationTimeout: 10 * time.Minute, NewQueue: informer.NewFairQueue}).
		Complete(r)
}

// indexed wakes the Functions that an index lists under an object's keys.
func (r *Reconciler) indexed(index string, keys client.IndexerFunc) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		for _, key := range keys(object) {
			var list v1alpha1.FunctionList
			if err := r.Client.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy); err != nil {
				log.FromContext(ctx).Error(err, "Cannot list functions", "index", index)
			}
			for i := range list.Items {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
			}
		}
		return requests
	})
}

func ownersOfJob(_ context.Context, job client.Object) (requests []reconcile.Request) {
	for _, owner := range job.GetOwnerReferences() {
		if owner.Kind == functionKind {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: job.GetNamespace(), Name: owner.Name}})
		}
	}
	return requests
}

func (r *Reconciler) ownersOfPod(ctx context.Context, pod client.Object) []reconcile.Request {
	job := &metav1.PartialObjectMetadata{}
	job.SetGroupVersionKind(jobKind)
	if r.Client.Get(ctx, client.ObjectKey{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[batchv1.JobNameLabel]}, job) != nil {
		return nil // If the Job is yet to reach the cache, that will wake them.
	}
	return ownersOfJob(ctx, job)
}
