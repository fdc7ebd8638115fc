// Package hooks adapts the injector and the validators to admission requests.
package hooks

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/injector"
)

// maxErrors is how many errors an answer names. To join them takes time in the square of their number.
const maxErrors = 50 // +limit=admission-response-errors

// New returns the handlers, by the paths that the webhook configurations name.
// It calls settings for each request, because the CA in them rotates.
func New(scheme *runtime.Scheme, cluster client.Client, policies Policies, settings func() injector.Settings) map[string]admission.Handler {
	enforce := enforcer{serializer.NewCodecFactory(scheme).UniversalDeserializer(), policies, settings}
	spec := field.NewPath("spec")
	return map[string]admission.Handler{
		"/mutate-pod":        checkingQuantities(spec, decodeAs[corev1.Pod], checkingAnnotations(patching(policies, settings, mutatePod))),
		"/mutate-deployment": checkingQuantities(spec, decodeAs[appsv1.Deployment], checkingAnnotations(patching(policies, settings, deployments{cluster}.mutate))),
		"/enforce-policies":  checkingQuantities(spec, enforce.tryDecoding, enforce),
		"/validate-policy":   checkingQuantities(spec, decodeAs[v1alpha1.Policy], admission.WithValidator(scheme, policyValidator()).Handler),
		"/validate-function": checkingQuantities(spec.Child("build", "resources"), decodeAs[v1alpha1.Function], admission.WithValidator(scheme, functionValidator(cluster)).Handler),
		"/validate-trigger":  checkingTriggerTexts(checkingBrokers(policies, admission.WithValidator(scheme, triggerValidator(cluster)).Handler)),
		"/validate-route":    admission.WithValidator(scheme, routeValidator(cluster)).Handler,
	}
}

func mutatePod(ctx context.Context, request admission.Request, settings injector.Settings) admission.Response {
	result, err := injector.Pod(request.Object.Raw, settings)
	if err != nil {
		return deny(ctx, err)
	}
	return admit(ctx, result)
}

func firstErrors[S ~[]F, F any](errs S) S { return errs[:min(len(errs), maxErrors)] }

func admit(ctx context.Context, result injector.Result) admission.Response {
	log.FromContext(ctx).V(1).Info("Admitted", "reason", result.Reason)
	return admission.Patched(string(result.Reason), result.Patch...).WithWarnings(firstErrors(result.Warnings)...)
}

func deny(ctx context.Context, err error) admission.Response {
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = utilerrors.NewAggregate(firstErrors(all.Errors()))
	}
	log.FromContext(ctx).V(1).Info("Refused", "cause", err.Error())
	return admission.Denied(err.Error())
}
