package component

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	// Each reportInterval, up to reportBatch statuses are written for a kind and namespace.
	reportInterval = time.Second
	reportBatch    = 50
	// reminderInterval is how often a namespace gets an Event about one kind.
	reminderInterval = 10 * time.Minute
)

// SaysOverBudget is for an informer.Budget's Reported.
func SaysOverBudget(object client.Object, conditions []metav1.Condition) bool {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == string(api.ReasonOverBudget) && ready.ObservedGeneration == object.GetGeneration()
}

// An excessReporter tells namespaces which of their objects the cache leaves out:
// with an Event on the first, and in the status of each if its kind has one.
type excessReporter struct {
	component string
	excess    func(limit int) []informer.Excess
	client    client.Client
	events    events.EventRecorder
	reminded  *cache.Expiring
}

// Start implements manager.Runnable.
func (r *excessReporter) Start(ctx context.Context) error {
	for pause.For(ctx, reportInterval) {
		for _, excess := range r.excess(reportBatch) {
			if err := r.report(ctx, excess); err != nil {
				log.FromContext(ctx).Error(err, "Cannot report an object that is over budget", "kind", excess.Kind.Kind, "name", excess.String())
			}
		}
	}
	return nil
}

func (r *excessReporter) report(ctx context.Context, excess informer.Excess) error {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: excess.Namespace, Name: excess.Name, UID: excess.UID}}
	object.SetGroupVersionKind(excess.Kind)
	message := fmt.Sprintf("%s follows at most %d %s objects of a namespace, and %d MiB of them, so it ignores this one and newer ones; "+
		"delete some, make them smaller, or use another namespace", r.component, excess.Budget.Objects, excess.Kind.Kind, excess.Budget.Bytes>>20)
	subject := [2]string{excess.Kind.Kind, excess.Namespace}
	if _, recently := r.reminded.Get(subject); !recently {
		r.reminded.Set(subject, true, reminderInterval)
		r.events.Eventf(object.DeepCopy(), nil, corev1.EventTypeWarning, string(api.ReasonOverBudget), "Watch", "%s", message)
	}
	if excess.Budget.Reported == nil {
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": excess.ResourceVersion},
		"status": map[string]any{"observedGeneration": excess.Generation, "conditions": []metav1.Condition{{
			Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: excess.Generation,
			LastTransitionTime: metav1.Now(), Reason: string(api.ReasonOverBudget), Message: message,
		}}},
	})
	if err != nil {
		return fmt.Errorf("encode status: %w", err)
	}
	err = r.client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	if apierrors.IsConflict(err) {
		return nil // The next round has the new version.
	}
	return client.IgnoreNotFound(err)
}
