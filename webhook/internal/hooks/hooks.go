// Package hooks adapts the injector and the validators to admission requests.
package hooks

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/injector"
)

// New returns the handlers, by the paths that the webhook configurations name.
// It calls settings for each request, because the CA in them rotates.
func New(scheme *runtime.Scheme, cluster client.Client, policies Policies, settings func() injector.Settings) map[string]http.Handler {
	return map[string]http.Handler{
		"/mutate-pod":        &admission.Webhook{Handler: patching(policies, settings, mutatePod)},
		"/mutate-deployment": &admission.Webhook{Handler: patching(policies, settings, deployments{cluster}.mutate)},
		"/enforce-policies":  &admission.Webhook{Handler: checkingQuantities(enforcer{serializer.NewCodecFactory(scheme).UniversalDeserializer(), policies, settings})},
		"/validate-policy":   admission.WithValidator(scheme, policyValidator()),
		"/validate-function": &admission.Webhook{Handler: checkingQuantities(admission.WithValidator(scheme, functionValidator(cluster)).Handler)},
		"/validate-trigger":  &admission.Webhook{Handler: checkingBrokers(policies, admission.WithValidator(scheme, triggerValidator(cluster)).Handler)},
		"/validate-route":    admission.WithValidator(scheme, routeValidator(cluster)),
	}
}

func mutatePod(ctx context.Context, request admission.Request, settings injector.Settings) admission.Response {
	result, err := injector.Pod(request.Object.Raw, settings)
	if err != nil {
		return deny(ctx, err)
	}
	return admit(ctx, result)
}

func admit(ctx context.Context, result injector.Result) admission.Response {
	log.FromContext(ctx).V(1).Info("Admitted", "reason", result.Reason)
	return admission.Patched(string(result.Reason), result.Patch...).WithWarnings(result.Warnings...)
}

func deny(ctx context.Context, err error) admission.Response {
	log.FromContext(ctx).V(1).Info("Refused", "cause", err.Error())
	return admission.Denied(err.Error())
}
