package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
)

// RevisionOwner returns the UID of the Function that a ControllerRevision belongs
// to, if any. The first release named it in an owner reference.
func RevisionOwner(revision metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(revision); owner != nil {
		return owner.UID
	}
	return types.UID(revision.GetAnnotations()[api.AnnotationFunctionUID])
}
