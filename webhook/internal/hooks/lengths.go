package hooks

import (
	"context"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/internal/spec/triggerspec"
)

// Parsing makes text many times larger. The API server limits the texts that the hooks parse, but
// only after it has called the mutating ones, and not at all for a client with a dry run's ticket.

// maxParsedBytes is above the schema's limit of any of a Trigger's texts that are parsed.
const maxParsedBytes = 16 << 10

// checkingAnnotations refuses a pod or a Deployment whose annotations the API server would refuse for their size.
func checkingAnnotations(next admission.Handler) admission.HandlerFunc {
	type annotated struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	return func(ctx context.Context, request admission.Request) admission.Response {
		if len(request.Object.Raw) <= apivalidation.TotalAnnotationSizeLimitB {
			return next.Handle(ctx, request)
		}
		var object struct {
			annotated
			Spec struct {
				Template annotated `json:"template"`
			} `json:"spec"`
		}
		_ = json.Unmarshal(request.Object.Raw, &object) // What else is wrong with it is for next to say.
		for _, part := range []annotated{object.annotated, object.Spec.Template} {
			if err := apivalidation.ValidateAnnotationsSize(part.Metadata.Annotations); err != nil {
				return deny(ctx, err)
			}
		}
		return next.Handle(ctx, request)
	}
}

// checkingTriggerTexts refuses a Trigger with a selector, a schedule or a list of servers that the schema would refuse for its length.
func checkingTriggerTexts(next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		spec := &decodeTrigger(request.Object.Raw).Spec
		for _, kind := range triggerspec.KindsOf(spec) {
			if slices.ContainsFunc(kind.Parsed(spec), func(text string) bool { return len(text) > maxParsedBytes }) {
				return deny(ctx, field.TooLong(field.NewPath("spec"), "", maxParsedBytes))
			}
		}
		return next.Handle(ctx, request)
	}
}
