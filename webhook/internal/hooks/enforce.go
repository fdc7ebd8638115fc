package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/injector"
)

// maxContainers bounds the work of checking a pod, since each image meets each entry of each Policy.
const maxContainers = 100 // +limit=pool-containers

// An enforcer checks objects of any kind against their namespace's Policies. It is a
// validating webhook, so it sees them as every mutating one has left them.
type enforcer struct {
	decoder  runtime.Decoder
	policies Policies
	settings func() injector.Settings
}

func (h enforcer) Handle(ctx context.Context, request admission.Request) admission.Response {
	rules, err := h.policies.Rules(ctx, request.Namespace)
	if err != nil {
		return rulesUnknown(err)
	}
	if len(rules.Names()) == 0 {
		return admission.Allowed("")
	}
	object, err := runtime.Decode(h.decoder, request.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Clients rewrite what they do not change, such as 60s to 1m0s, so the API
	// server's own comparison lets some updates through that change nothing.
	if old, err := runtime.Decode(h.decoder, request.OldObject.Raw); err == nil && equality.Semantic.DeepEqual(checkedPart(old), checkedPart(object)) {
		return admission.Allowed("")
	}
	if containersOf(object) > maxContainers {
		return deny(ctx, fmt.Errorf("%s: a pool's pod may have %d containers; remove some", api.ReasonOverBudget, maxContainers))
	}
	violations := rules.Check(object)
	if pod, ok := object.(*corev1.Pod); ok {
		violations = append(violations, rules.CheckSidecar(pod, h.settings().FetcherImage)...)
	}

	response := admission.Allowed("")
	if denial := firstErrors(violations.In(v1alpha1.PolicyEnforce)).Denial(); denial != "" {
		response = deny(ctx, errors.New(denial))
	}
	if len(violations) > 0 {
		response.AuditAnnotations = map[string]string{"violations": strings.Join(firstErrors(violations).Lines(), "; ")}
	}
	return response.WithWarnings(firstErrors(violations.In(v1alpha1.PolicyWarn)).Lines()...)
}

func (h enforcer) tryDecoding(document []byte) error {
	_, err := runtime.Decode(h.decoder, document)
	return err
}

func containersOf(object runtime.Object) int {
	switch o := object.(type) {
	case *corev1.Pod:
		return len(o.Spec.InitContainers) + len(o.Spec.Containers)
	case *appsv1.Deployment:
		return len(o.Spec.Template.Spec.InitContainers) + len(o.Spec.Template.Spec.Containers)
	default:
		return 0
	}
}

// checkedPart returns the part of an object that must comply once it is changed.
func checkedPart(object runtime.Object) any {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Template
	case *v1alpha1.Function:
		return o.Spec
	case *v1alpha1.Route:
		return o.Spec
	case *v1alpha1.Trigger:
		return o.Spec
	default:
		return object
	}
}
