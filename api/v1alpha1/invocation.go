package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Invocation is a short-lived pass to call a Function through the API server, so the
// right to create one is the right to make that call. "simmer function invoke" creates
// it, named by the SHA-256 of a random key, and shows the key to a router. It is valid
// for two minutes, and Simmer then deletes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Function",type=string,JSONPath=`.spec.function`
// +kubebuilder:printcolumn:name="Route",type=string,JSONPath=`.spec.route`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[0-9a-f]{64}$')",message="the name must be the SHA-256 of the key, in lower-case hexadecimal"
type Invocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what may be called. It cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Invocation cannot be changed; create another"
	Spec InvocationSpec `json:"spec"`
}

// InvocationSpec says what may be called.
type InvocationSpec struct {
	// function names the Function to call, in this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Function string `json:"function"`

	// route names a public Route of that function. The call must then match it, and
	// pass its guards. With no route, the call goes straight to the function.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Route string `json:"route,omitempty"`
}

// InvocationList is a list of Invocations.
//
// +kubebuilder:object:root=true
type InvocationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Invocation `json:"items"`
}
