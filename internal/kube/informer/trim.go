package informer

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TrimMeta drops an object's managed fields, all finalizers but that of --cascade=orphan,
// and all annotations but those named. kubectl keeps a copy of the whole object in one.
func TrimMeta(object metav1.Object, annotations ...string) {
	object.SetManagedFields(nil)
	var finalizers []string
	if slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		finalizers = []string{metav1.FinalizerOrphanDependents}
	}
	object.SetFinalizers(finalizers)
	object.SetAnnotations(Only(object.GetAnnotations(), annotations...))
}

// Only returns the labels or annotations that are named, in a new map, since one
// never gives back the room of deleted keys. It is nil if there are none.
func Only(all map[string]string, keys ...string) (kept map[string]string) {
	for _, key := range keys {
		if value, ok := all[key]; ok {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}
