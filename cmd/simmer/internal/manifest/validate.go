package manifest

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/spec/functionspec"
	"simmer.dev/simmer/internal/spec/routepath"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// validate makes those of the webhook's checks that need no cluster.
func validate(typed any) (errs field.ErrorList) {
	switch typed := typed.(type) {
	case *v1alpha1.Function:
		// The API server fills this in before the webhook sees it.
		typed.Spec.Scaling.MaxInstances = cmp.Or(typed.Spec.Scaling.MaxInstances, policy.DefaultMaxInstances)
		errs = functionspec.Validate(&typed.Spec)
	case *v1alpha1.Route:
		_, errs = routepath.Compile(&typed.Spec)
	case *v1alpha1.Trigger:
		errs = triggerspec.Validate(typed)
	case *v1alpha1.Policy:
		errs = policy.Validate(typed)
	}
	return errs
}
