package v1alpha1

import corev1 "k8s.io/api/core/v1"

// EnvVar is an environment variable, written as in a pod. Its value is not expanded.
type EnvVar struct {
	// name is the variable's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// value is the variable's value, if valueFrom is not set. $(NAME) is not expanded.
	// +optional
	Value string `json:"value,omitempty"`

	// valueFrom takes the value from a Secret or ConfigMap in the function's
	// namespace. Set exactly one of its fields.
	// +optional
	ValueFrom *EnvVarSource `json:"valueFrom,omitempty"`
}

// EnvVarSource has exactly one field set.
type EnvVarSource struct {
	// secretKeyRef selects a key of a Secret.
	// +optional
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`

	// configMapKeyRef selects a key of a ConfigMap.
	// +optional
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
}

// Mount makes a file of each key of a Secret or ConfigMap in the function's namespace.
type Mount struct {
	// name is the name of the Secret or ConfigMap.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// mountPath is the files' folder, below /secrets or /configs: either relative to
	// that, or in full. The default is NAMESPACE/NAME.
	// +optional
	MountPath string `json:"mountPath,omitempty"`

	// optional lets the function run while the Secret or ConfigMap is missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}
