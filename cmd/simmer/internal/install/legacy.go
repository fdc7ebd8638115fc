package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// A legacy install has no Helm release. It is recorded in a ConfigMap, and its fields have a manager of their own.
const (
	legacyRecordName   = "simmer-install"
	legacyFieldManager = "simmer-install"
)

// withLegacyRecord adds to last what a legacy install recorded, if there was one.
func (c *Cluster) withLegacyRecord(ctx context.Context, last record) (record, error) {
	var stored corev1.ConfigMap
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: legacyRecordName}, &stored)
	if apierrors.IsNotFound(err) {
		return last, nil
	} else if err != nil {
		return record{}, fmt.Errorf("look for an earlier install: %w", err)
	}
	var legacy record
	for key, target := range map[string]any{"values.yaml": &legacy.values, "objects.yaml": &legacy.objects} {
		if err := yaml.Unmarshal([]byte(stored.Data[key]), target); err != nil {
			return record{}, fmt.Errorf("%s of ConfigMap %s/%s is damaged; mend it, or delete the ConfigMap: %w", key, c.Namespace, legacyRecordName, err)
		}
	}
	last.objects = append(last.objects, legacy.objects...)
	if last.release == nil || (!last.isLive() && stored.CreationTimestamp.After(last.release.Info.Deleted)) {
		last.version = stored.Data["version"]
		last.values = legacy.values
	}
	return last, nil
}

func (c *Cluster) deleteLegacyRecord(ctx context.Context) error {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: legacyRecordName}}
	return client.IgnoreNotFound(c.Client.Delete(ctx, stored))
}

// managerOf returns the field manager that has applied the chart to live, which may be nil.
func managerOf(live *object) string {
	isLegacy := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == legacyFieldManager }
	if live != nil && slices.ContainsFunc(live.GetManagedFields(), isLegacy) {
		return legacyFieldManager
	}
	return fieldManager
}

// transferLegacyFields makes them Helm's, so that its next apply removes those that the chart no longer sets.
func (c *Cluster) transferLegacyFields(ctx context.Context, live *object) error {
	if managerOf(live) != legacyFieldManager {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
			return err
		}
		// csaupgrade merges one manager's fields into another's, but takes only those of updates.
		entries := live.GetManagedFields()
		for i := range entries {
			if entries[i].Manager == legacyFieldManager {
				entries[i].Operation = metav1.ManagedFieldsOperationUpdate
			}
		}
		live.SetManagedFields(entries)
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(legacyFieldManager), fieldManager)
		if err != nil || patch == nil {
			return err
		}
		return c.Client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
	})
}
