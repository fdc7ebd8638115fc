package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/injector"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// review sends a creation, or an update if there is an old object, both in YAML.
func review(t *testing.T, cluster client.Client, path, old, object string) *admissionv1.AdmissionResponse {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	request := &admissionv1.AdmissionRequest{Namespace: "team", Operation: admissionv1.Create}
	request.UserInfo.Username, request.UserInfo.Groups = "author", []string{"developers"}
	request.Object.Raw = must(yaml.YAMLToJSON([]byte(object)))
	if old != "" {
		request.Operation, request.OldObject.Raw = admissionv1.Update, must(yaml.YAMLToJSON([]byte(old)))
	}
	post := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, bytes.NewReader(must(json.Marshal(admissionv1.AdmissionReview{Request: request}))))
	post.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	hooks := New(scheme, cluster, policiesIn{cluster}, func() injector.Settings { return injector.Settings{CA: []byte("ROOTS")} })
	(&admission.Webhook{Handler: hooks[path]}).ServeHTTP(recorder, post)

	var answer admissionv1.AdmissionReview
	if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	return answer.Response
}

// A verdict is what to expect. Each text is a part of the real one, and empty for none.
type verdict struct{ refusal, patch, warning string }

func (want verdict) check(t *testing.T, got *admissionv1.AdmissionResponse) {
	t.Helper()
	var refusal string
	if !got.Allowed {
		refusal = got.Result.Message
	}
	for _, part := range [][3]string{
		{"refusal", refusal, want.refusal},
		{"patch", string(got.Patch), want.patch},
		{"warnings", strings.Join(got.Warnings, "|"), want.warning},
	} {
		if name, got, want := part[0], part[1], part[2]; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if strings.Contains(strings.Join(got.Warnings, ""), "\n") {
		t.Errorf("an API server would drop one of %q", got.Warnings)
	}
}

func TestEachPathGivesItsVerdict(t *testing.T) {
	const (
		pod      = `{spec: {containers: [{name: a}]}, metadata: {labels: {simmer.dev/environment: go}, annotations: `
		function = `{apiVersion: simmer.dev/v1alpha1, kind: Function, spec: {environment: missing, source: `
		route    = `{apiVersion: simmer.dev/v1alpha1, kind: Route, spec: {function: missing, path: `
	)
	for name, tc := range map[string]struct {
		path, old, object string
		want              verdict
	}{
		"pod":                 {"/mutate-pod", "", pod + `{simmer.dev/prot: "1"}}}`, verdict{patch: "ROOTS", warning: "did you mean"}},
		"bad pod":             {"/mutate-pod", "", pod + `{simmer.dev/port: x}}}`, verdict{refusal: "simmer.dev/port"}},
		"function first":      {"/validate-function", "", function + `{files: {a: b}}}}`, verdict{}},
		"function broken":     {"/validate-function", function + `{files: {a: b}}}}`, function + `{}}}`, verdict{refusal: "spec.source: Required"}},
		"function repaired":   {"/validate-function", function + `{}}}`, function + `{files: {a: b}}}}`, verdict{}},
		"route first":         {"/validate-route", "", route + `/a}}`, verdict{}},
		"route with no slash": {"/validate-route", "", route + `a}}`, verdict{refusal: "spec.path: Invalid"}},
	} {
		t.Run(name, func(t *testing.T) { tc.want.check(t, review(t, nil, tc.path, tc.old, tc.object)) })
	}
}

func TestDeploymentBesideAnAutoscaler(t *testing.T) {
	const (
		spec        = `spec: {template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: a}]}}}}`
		poolSpec    = `spec: {template: {metadata: {labels: {simmer.dev/environment: go}}, spec: {containers: [{name: a}]}}}}`
		application = `{metadata: {name: shop}, ` + spec
		labelled    = `{metadata: {name: shop, labels: {simmer.dev/environment: go}}, ` + spec
		pool        = `{metadata: {name: shop}, ` + poolSpec
		growing     = `{metadata: {name: shop, annotations: {simmer.dev/max-replicas: "5"}}, ` + poolSpec
	)
	cluster := fake.NewFakeClient(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "scaler"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "shop"},
		},
	})
	broken := interceptor.NewClient(cluster, interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errors.New("down")
		},
	})
	for name, tc := range map[string]struct {
		cluster     client.Client
		old, object string
		want        verdict
	}{
		"labelling warns":              {cluster, application, labelled, verdict{patch: "simmer.dev/carried", warning: `"scaler" now sets`}},
		"later writes do not":          {cluster, pool, pool, verdict{}},
		"max-replicas is refused":      {cluster, pool, growing, verdict{refusal: `[simmer.dev/max-replicas]: Forbidden: HorizontalPodAutoscaler "scaler"`}},
		"unless it was there first":    {cluster, growing, growing, verdict{warning: "simmer.dev/max-replicas has no effect"}},
		"a failed lookup is a warning": {broken, "", growing, verdict{warning: "could not check"}},
	} {
		t.Run(name, func(t *testing.T) { tc.want.check(t, review(t, tc.cluster, "/mutate-deployment", tc.old, tc.object)) })
	}
}
