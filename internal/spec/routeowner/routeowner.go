// Package routeowner says which Routes are deleted with a Function.
//
// The CLI gives such a Route an owner reference. That cannot stay: a restored copy
// would name a UID that is gone, and be collected at once. So poolctl replaces it
// with an annotation, and does the garbage collector's work.
package routeowner

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api/v1alpha1"
)

// Annotation marks a Route that was made with the Function of the same name. Its value
// is FUNCTION_UID/ROUTE_UID. A restored Route has another UID, and so can tell a
// Function that is yet to be restored from one that was deleted.
const Annotation = "simmer.dev/owner"

// Of returns the UID of the Function that a Route was made with. It is empty for a
// restored Route that has not met its Function, and ok is false for an independent one.
func Of(route *v1alpha1.Route) (function types.UID, ok bool) {
	if value, ok := route.Annotations[Annotation]; ok {
		if function, own, _ := strings.Cut(value, "/"); own == string(route.UID) {
			return types.UID(function), true
		}
		return "", true
	}
	if hasReference(route) {
		return route.OwnerReferences[0].UID, true
	}
	return "", false
}

// hasReference reports whether the Route's owners are as the CLI sets them. Any others are the user's.
func hasReference(route *v1alpha1.Route) bool {
	owners := route.OwnerReferences
	return len(owners) == 1 && owners[0].APIVersion == v1alpha1.GroupVersion.String() && owners[0].Kind == "Function" &&
		owners[0].Name == route.Name && owners[0].Controller == nil
}

// Set records that the Route goes with the Function of its name that has this UID.
func Set(route *v1alpha1.Route, function types.UID) {
	Remove(route)
	if route.Annotations == nil {
		route.Annotations = map[string]string{}
	}
	route.Annotations[Annotation] = string(function) + "/" + string(route.UID)
}

// Remove makes the Route independent.
func Remove(route *v1alpha1.Route) {
	delete(route.Annotations, Annotation)
	if hasReference(route) {
		route.OwnerReferences = nil
	}
}

// Repointed reports whether the Route leads to any function but the one that it was
// made with. It then outlives that one.
func Repointed(route *v1alpha1.Route) bool {
	return slices.ContainsFunc(route.Spec.Functions(), func(name string) bool { return name != route.Name })
}
