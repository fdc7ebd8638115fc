package hooks

import (
	"context"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func TestObjectOutsideTheServedNamespacesIsAdmittedWithAWarning(t *testing.T) {
	for _, test := range []struct {
		served    []string
		namespace string
		warnings  int
	}{
		{nil, "shop", 0},
		{[]string{"shop"}, "shop", 0},
		{[]string{"shop"}, "", 0},
		{[]string{"shop"}, "blog", 1},
	} {
		hook := WarnOutside(test.served, map[string]admission.Handler{"/": admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
			return admission.Allowed("")
		})})["/"]
		response := hook.Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: test.namespace}})
		if !response.Allowed || len(response.Warnings) != test.warnings {
			t.Errorf("%+v: allowed is %t, with the warnings %q", test, response.Allowed, response.Warnings)
		}
	}
}
