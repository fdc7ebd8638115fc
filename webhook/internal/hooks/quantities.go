package hooks

import (
	"context"
	"encoding/json"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

var enormous = regexp.MustCompile(`[eE][+-]?[0-9]{3}|[0-9]{40}`)

// checkingQuantities refuses a Function with a quantity such as 1e-999999999,
// which the schema lets through, and which takes minutes merely to decode.
func checkingQuantities(next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		if request.Kind.Kind == "Pod" { // A pool waits for these, so they are spared the extra parse.
			return next.Handle(ctx, request)
		}
		var function struct {
			Spec struct {
				Build struct {
					Resources json.RawMessage
				}
			}
		}
		// What else is wrong with it is for next to say.
		_ = json.Unmarshal(request.Object.Raw, &function)
		if enormous.Match(function.Spec.Build.Resources) {
			return deny(ctx, field.Forbidden(field.NewPath("spec", "build", "resources"),
				"a quantity is too large or too small; write one such as 500m or 2Gi"))
		}
		return next.Handle(ctx, request)
	}
}
