package hooks

import (
	"context"
	"net"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// checkingBrokers refuses a Trigger that is given a server which it plainly may not dial.
// One that is stored with such a server can still be suspended, or otherwise changed.
func checkingBrokers(policies Policies, next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		trigger := decodeTrigger(request.Object.Raw)
		servers, stored := triggerspec.Servers(&trigger.Spec), triggerspec.Servers(&decodeTrigger(request.OldObject.Raw).Spec)
		if slices.EqualFunc(servers, stored, func(a, b triggerspec.Server) bool { return a.Value == b.Value }) {
			return next.Handle(ctx, request)
		}
		// What is wrong with an address that is badly written is for next to say.
		for _, invalid := range triggerspec.Validate(trigger) {
			servers = slices.DeleteFunc(servers, func(s triggerspec.Server) bool { return s.Field.String() == invalid.Field })
		}
		if len(servers) == 0 {
			return next.Handle(ctx, request)
		}
		rules, err := policies.Rules(ctx, request.Namespace)
		if err != nil {
			return rulesUnknown(err)
		}
		for _, server := range servers {
			host, _, _ := net.SplitHostPort(server.Address) // It is valid.
			if egress.Refuses(rules.Reach(server.Address), request.Namespace, host) {
				return deny(ctx, field.Forbidden(server.Field, triggerspec.ExplainRefusal(server.Address)))
			}
		}
		return next.Handle(ctx, request)
	}
}

// decodeTrigger returns as much as can be decoded. The validator refuses the rest.
func decodeTrigger(raw []byte) *v1alpha1.Trigger {
	var trigger v1alpha1.Trigger
	_ = json.Unmarshal(raw, &trigger)
	return &trigger
}
