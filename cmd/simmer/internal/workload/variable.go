package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
)

const (
	// portVariable is where the loader looks for a server.
	portVariable = "PORT"
	// ownPortVariable holds the container's own PORT, if that means something else.
	ownPortVariable = "ORIGINAL_PORT"
)

// A value is a variable's text, and a way to give it to a Function that copies no Secret.
type value struct {
	text   string
	source v1alpha1.EnvVar
}

func literal(text string) value { return value{text, v1alpha1.EnvVar{Value: text}} }

// ownPort returns the container's variable PORT, which is empty if it has none.
// An error names an object that may set it.
func (r *resolver) ownPort(ctx context.Context) (value, error) {
	for _, variable := range slices.Backward(r.container.Env) {
		if variable.Name != portVariable {
			continue
		}
		if from := variable.ValueFrom; from != nil {
			return r.lookUp(ctx, v1alpha1.EnvVarSource{SecretKeyRef: from.SecretKeyRef, ConfigMapKeyRef: from.ConfigMapKeyRef})
		}
		if strings.Contains(variable.Value, "$(") {
			return value{}, fmt.Errorf("the container, which has PORT=%s", variable.Value)
		}
		return literal(variable.Value), nil
	}
	for _, from := range slices.Backward(r.container.EnvFrom) {
		key, ok := strings.CutPrefix(portVariable, from.Prefix)
		if !ok {
			continue
		}
		var source v1alpha1.EnvVarSource
		if from.SecretRef != nil {
			source.SecretKeyRef = &corev1.SecretKeySelector{LocalObjectReference: from.SecretRef.LocalObjectReference, Key: key}
		} else if from.ConfigMapRef != nil {
			source.ConfigMapKeyRef = &corev1.ConfigMapKeySelector{LocalObjectReference: from.ConfigMapRef.LocalObjectReference, Key: key}
		}
		if found, err := r.lookUp(ctx, source); found.text != "" || err != nil {
			return found, err
		}
	}
	return value{}, nil
}

func (r *resolver) lookUp(ctx context.Context, source v1alpha1.EnvVarSource) (found value, err error) {
	found.source.ValueFrom = &source
	if ref := source.SecretKeyRef; ref != nil {
		var secret corev1.Secret
		err = r.get(ctx, "Secret", ref.Name, &secret)
		found.text = string(secret.Data[ref.Key])
	} else if ref := source.ConfigMapKeyRef; ref != nil {
		var configMap corev1.ConfigMap
		err = r.get(ctx, "ConfigMap", ref.Name, &configMap)
		found.text = configMap.Data[ref.Key]
	}
	return found, err
}

// get takes an object that does not exist for an empty one.
func (r *resolver) get(ctx context.Context, kind, name string, object client.Object) error {
	if r.Cluster == nil {
		return fmt.Errorf("the %s %s", kind, name)
	}
	if err := r.Cluster.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: name}, object); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the %s %s, which cannot be read: %w", kind, name, err)
	}
	return nil
}
