package hooks

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// WarnOutside has the hooks warn of an object in none of the namespaces, if
// there are any, and returns them. Nothing else would say why it gets no status.
func WarnOutside(namespaces []string, hooks map[string]admission.Handler) map[string]admission.Handler {
	if len(namespaces) == 0 {
		return hooks
	}
	for path, next := range hooks {
		hooks[path] = admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			response := next.Handle(ctx, request)
			if request.Namespace == "" || slices.Contains(namespaces, request.Namespace) {
				return response
			}
			return response.WithWarnings(fmt.Sprintf(
				"Simmer does not serve namespace %s, so this has no effect until that is in the chart value watchNamespaces", request.Namespace))
		})
	}
	return hooks
}
