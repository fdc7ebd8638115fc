// Package status writes the status of Functions and Routes.
package status

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/poolctl/internal/core"
)

const (
	// writers is how many objects of one kind are written at a time. Each writer
	// mostly waits for etcd, so a few would set the pace of a large burst.
	writers = 16

	maxMessageBytes = 8 << 10
	// The API server refuses an Event with a longer note.
	maxNoteBytes = 1 << 10
)

// merge sets some fields of an object's status, unless the object has changed
// since it was read. That change has it reconciled again, so it is no error.
func merge(ctx context.Context, c client.Client, object client.Object, status any) (written bool, err error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.GetResourceVersion()}, "status": status})
	if err != nil {
		return false, fmt.Errorf("encode status: %w", err)
	}
	err = c.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("write status: %w", err)
	}
	return err == nil, nil
}

// setReady sets the Ready condition, and reports whether its reason is new, and
// worth an Event. Being Ready from the start is not.
func setReady(conditions *[]metav1.Condition, generation int64, reason api.Reason, message string) (newReason bool) {
	before := api.ReasonReady
	if ready := meta.FindStatusCondition(*conditions, v1alpha1.ConditionReady); ready != nil {
		before = api.Reason(ready.Reason)
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type:               v1alpha1.ConditionReady,
		Status:             conditionStatus(reason == api.ReasonReady),
		ObservedGeneration: generation,
		Reason:             string(reason),
		Message:            clip.To(message, maxMessageBytes),
	})
	return reason != before
}

func conditionStatus(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// routine reports whether a reason is one that every deploy goes through.
func routine(reason api.Reason) bool {
	return reason == api.ReasonReady || reason == api.ReasonUpdating || core.Transient(reason)
}

func recordReason(recorder events.EventRecorder, object client.Object, reason api.Reason, message string) {
	kind := corev1.EventTypeWarning
	if routine(reason) {
		kind = corev1.EventTypeNormal
	}
	recorder.Eventf(object, nil, kind, string(reason), "UpdateStatus", "%s", clip.To(message, maxNoteBytes))
}
