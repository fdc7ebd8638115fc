package migrate

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/workload"
)

// readImage plays a registry that has one image.
func readImage(_ context.Context, _ string, _ *corev1.PodSpec, image string) (workload.Image, error) {
	if image != "example.com/site" {
		return workload.Image{}, errors.New("access denied")
	}
	return workload.Image{Entrypoint: []string{"node"}, Cmd: []string{"server.js"}}, nil
}

func convertContainer(t *testing.T, container, more string, options Options) Result {
	t.Helper()
	return convertSpecs(t, object(kindFunction, "f", "InvokeStrategy: {ExecutionStrategy: {ExecutorType: container, MinScale: 1, MaxScale: 4}}, "+
		"podspec: {nodeSelector: {zone: a}, containers: [{name: f, "+container+"}]}, "+more)+
		object("HTTPTrigger", "f", "prefix: /f, functionref: {name: f}"), nil, options)
}

func TestContainerFunctionBecomesAPoolAFunctionAndARoute(t *testing.T) {
	result := convertContainer(t, "image: own, command: [serve], args: [--fast]",
		"secrets: [{name: keys}], configmaps: [{name: settings}], functionTimeout: 5, idletimeout: 30, concurrency: 500, requestsPerPod: 1", Options{})
	if len(result.Objects) != 3 || result.Report.Count(Lost) > 0 || result.Objects[2].(*v1alpha1.Route).Spec.Function != "f" {
		t.Fatalf("got %d objects, and the report:\n%s", len(result.Objects), result.Report)
	}
	var want v1alpha1.FunctionSpec
	must(t, yaml.UnmarshalStrict([]byte(`{environment: f, command: [serve, --fast], env: [{name: PORT, value: "8888"}],
envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}], timeout: 5s, loadTimeout: 2m,
scaling: {concurrency: 100, minInstances: 1, maxInstances: 4, idleTimeout: 30s}}`), &want))
	if diff := cmp.Diff(want, functionOf(t, result).Spec); diff != "" {
		t.Error(diff)
	}
	pod := result.Objects[0].(*appsv1.Deployment).Spec.Template
	if diff := cmp.Diff(map[string]string{api.AnnotationRuntime: "exec", api.AnnotationPort: "8889"}, pod.Annotations); diff != "" || pod.Spec.NodeSelector["zone"] != "a" {
		t.Errorf("want the podspec, and a loader that leaves Fission's default port free; got %+v", pod)
	}
}

func TestContainersOwnVariablesStillWinOverItsSecrets(t *testing.T) {
	result := convertContainer(t, "image: own, command: [serve], env: [{name: A, value: own}]", "secrets: [{name: keys}]", Options{})
	container := result.Objects[0].(*appsv1.Deployment).Spec.Template.Spec.Containers[0]
	if len(functionOf(t, result).Spec.EnvFrom) > 0 || len(container.EnvFrom) != 1 || !strings.Contains(result.Report.String(), "restart that Deployment") {
		t.Errorf("got the container %+v, and the report:\n%s", container, result.Report)
	}
}

func TestContainerFunctionsCommandIsItsImagesOrTheUsers(t *testing.T) {
	for want, result := range map[string]Result{
		"node server.js": convertContainer(t, "image: example.com/site", "", Options{}),
		"node other.js":  convertContainer(t, "image: example.com/site, args: [other.js]", "", Options{}),
		"given":          convertContainer(t, "image: private", "", Options{Commands: map[string][]string{"f": {"given"}}}),
	} {
		if got := strings.Join(functionOf(t, result).Spec.Command, " "); got != want {
			t.Errorf("got the command %q, want %q", got, want)
		}
	}
	result := convertContainer(t, "image: private", "", Options{})
	if got := result.Report.at(Lost).String(); len(result.Objects) > 0 || !strings.Contains(got, "access denied; give it with --command 'f=COMMAND'") {
		t.Errorf("got %d objects, and the report:\n%s", len(result.Objects), result.Report)
	}
}

func TestCommandForAnotherKindOfFunctionIsReported(t *testing.T) {
	result := convertSpecs(t, oneFunction(onImage("own"), literal("code"), usesP), nil, Options{Commands: map[string][]string{"f": {"given"}}})
	if got := result.Report.at(Check).String(); !strings.Contains(got, "--command is ignored") {
		t.Errorf("got the report:\n%s", result.Report)
	}
}
