package hooks

import (
	"context"
	"fmt"
	"net/http"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/injector"
	"simmer.dev/simmer/internal/policy"
)

// Policies knows the rules of each namespace.
type Policies interface {
	Rules(ctx context.Context, namespace string) (policy.Rules, error)
}

// A mutator changes objects as the settings say.
type mutator func(context.Context, admission.Request, injector.Settings) admission.Response

// patching gives mutate the settings with the namespace's patch in them.
func patching(policies Policies, settings func() injector.Settings, mutate mutator) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		rules, err := policies.Rules(ctx, request.Namespace)
		if err != nil {
			return rulesUnknown(err)
		}
		patched := settings()
		patched.Patch = rules.Injection()
		return mutate(ctx, request, patched)
	}
}

func rulesUnknown(err error) admission.Response {
	return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("cannot tell which policies apply; try again: %w", err))
}

// policyValidator admits a valid Policy, and warns of what will not do as it seems to.
func policyValidator() validator[*v1alpha1.Policy] {
	return validator[*v1alpha1.Policy]{
		kind:  "Policy",
		check: policy.Validate,
		warn: func(p *v1alpha1.Policy) admission.Warnings {
			if p.Spec.Mode == v1alpha1.PolicyEnforce || reflect.ValueOf(p.Spec.Injection).IsZero() {
				return nil
			}
			return admission.Warnings{fmt.Sprintf("spec.injection patches no pod while the mode is %s", p.Spec.Mode)}
		},
	}
}
