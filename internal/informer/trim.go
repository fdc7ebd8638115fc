package informer

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TrimMeta drops an object's managed fields and finalizers, and all annotations
// but those named. kubectl keeps a copy of the whole object in one.
func TrimMeta(object metav1.Object, annotations ...string) {
	object.SetManagedFields(nil)
	object.SetFinalizers(nil)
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
