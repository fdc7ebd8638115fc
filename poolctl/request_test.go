package poolctl

import (
	"strings"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

func TestPodThatWouldIgnoreACommandIsNotGivenOne(t *testing.T) {
	source := v1alpha1.Source{Files: map[string]string{"main.py": ""}}
	for _, spec := range []v1alpha1.FunctionSpec{{Source: source, Command: []string{"puma"}}, {Source: source, Interface: "asgi"}} {
		_, err := (&leader{}).claimRequest(t.Context(), core.Claim{Revision: core.Revision{Spec: &spec}, IgnoresCommand: true})
		if err == nil || !strings.Contains(err.Error(), "restart the pool") {
			t.Errorf("%+v: got %v, want a refusal with the remedy", spec, err)
		}
	}
}
