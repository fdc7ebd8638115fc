package sources

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestCacheKeepsNothingLargeOfAFunction(t *testing.T) {
	large := strings.Repeat("x", 100<<10)
	function := &v1alpha1.Function{Spec: v1alpha1.FunctionSpec{
		Environment: "python", Source: v1alpha1.Source{Files: map[string]string{"main.py": large}},
		Env: []v1alpha1.EnvVar{{Name: "A", Value: large}}, Build: &v1alpha1.Build{Command: []string{large}},
	}}
	function.Labels, function.Finalizers = map[string]string{large: ""}, []string{large}
	function.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: large}
	_, _ = trim(function)
	if kept, _ := json.Marshal(function); len(kept) > 200 || !isRelevant(function) {
		t.Errorf("the cache keeps %d bytes, and concerned = %t; want little, and true", len(kept), isRelevant(function))
	}
}
