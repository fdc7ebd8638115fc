package hooks

import (
	"context"
	"net"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// checkingBrokers refuses a Trigger that is given a NATS server which it plainly may not
// dial. One that is stored with such a server can still be suspended, or otherwise changed.
func checkingBrokers(policies Policies, next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		url := brokerURL(request.Object.Raw)
		servers, err := triggerspec.Servers(url)
		if err != nil || url == brokerURL(request.OldObject.Raw) {
			return next.Handle(ctx, request)
		}
		rules, err := policies.Rules(ctx, request.Namespace)
		if err != nil {
			return rulesUnknown(err)
		}
		for _, server := range servers {
			host, _, _ := net.SplitHostPort(server) // Servers has joined them.
			if egress.Refuses(rules.Reach(server), request.Namespace, host) {
				return deny(ctx, field.Forbidden(field.NewPath("spec", "nats", "url"), triggerspec.ExplainRefusal(server)))
			}
		}
		return next.Handle(ctx, request)
	}
}

func brokerURL(raw []byte) string {
	var trigger v1alpha1.Trigger
	if json.Unmarshal(raw, &trigger) != nil || trigger.Spec.NATS == nil {
		return ""
	}
	return trigger.Spec.NATS.URL
}
