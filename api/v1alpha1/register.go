// Package v1alpha1 holds the resources of the simmer.dev API group.
//
// +kubebuilder:object:generate=true
// +groupName=simmer.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "simmer.dev", Version: "v1alpha1"}

// ConditionReady is the condition that every resource has.
const ConditionReady = "Ready"

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Function{}, &FunctionList{}, &Route{}, &RouteList{}, &Trigger{}, &TriggerList{},
		&Policy{}, &PolicyList{}, &Invocation{}, &InvocationList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
