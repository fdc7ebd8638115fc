package manifests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
)

func readYAML(t *testing.T, file string, into any) {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, yaml.Unmarshal(text, into))
}

// health runs a check in Argo CD's interpreter, and as there, without the string and math libraries.
func health(t *testing.T, script, object string) (status, message string) {
	t.Helper()
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	state.Push(state.NewFunction(lua.OpenBase))
	state.Call(0, 0)
	var decoded any
	must(t, yaml.Unmarshal([]byte(object), &decoded))
	state.SetGlobal("obj", toLua(state, decoded))
	must(t, state.DoString(script))
	result := state.Get(-1)
	return state.GetField(result, "status").String(), state.GetField(result, "message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}

func TestArgoCDKnowsTheHealthOfEveryKind(t *testing.T) {
	const unseen = "Simmer has not yet seen this generation"
	object := func(spec string, observed int, reason api.Reason) string {
		ready := map[bool]string{true: "True", false: "False"}[reason == api.ReasonReady]
		return fmt.Sprintf(`{metadata: {generation: 2}, spec: {%s}, status: {observedGeneration: %d, conditions: [
			{type: Ready, status: %q, reason: %s, message: why}, {type: Drainable, status: "False", reason: Other, message: other}]}}`,
			spec, observed, ready, reason)
	}
	type test struct{ object, status, message string }
	tests := []test{
		{`{metadata: {generation: 1}}`, "Progressing", unseen},
		{`{metadata: {generation: 1}, status: {source: {}}}`, "Progressing", unseen},
		{object("", 1, api.ReasonReady), "Progressing", unseen},
		{object("", 1, api.ReasonSyntaxError), "Progressing", unseen},
		{object("", 2, api.ReasonReady), "Healthy", "why"},
		{object("suspend: true", 2, api.ReasonSuspended), "Suspended", "why"},
	}
	for status, reasons := range map[string][]api.Reason{
		"Progressing": {
			api.ReasonLoading, api.ReasonUpdating, api.ReasonAwaitingUpload, api.ReasonFetching, api.ReasonBuilding, api.ReasonPoolNotReady,
			api.ReasonEnvironmentNotFound, api.ReasonFunctionNotFound, api.ReasonSecretNotFound, api.ReasonConfigMapNotFound,
			api.ReasonServiceAccountNotFound, api.ReasonKindNotFound, api.ReasonStreamNotFound,
		},
		"Degraded": {api.ReasonSyntaxError, api.ReasonBuildFailed, api.ReasonQuotaExceeded, api.ReasonRouteConflict},
	} {
		for _, reason := range reasons {
			tests = append(tests, test{object("", 2, reason), status, string(reason) + ": why"})
		}
	}

	var settings corev1.ConfigMap
	readYAML(t, "argocd/health.yaml", &settings)
	files, err := filepath.Glob("chart/definitions/*.yaml")
	must(t, err)
	// An Invocation has no status, and no place in Git.
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_invocations.yaml") })
	if len(files) != len(settings.Data) {
		t.Errorf("there are %d checks for %d kinds", len(settings.Data), len(files))
	}
	for _, file := range files {
		var definition struct {
			Spec struct{ Names struct{ Kind string } }
		}
		readYAML(t, file, &definition)
		t.Run(definition.Spec.Names.Kind, func(t *testing.T) {
			script, ok := settings.Data["resource.customizations.health.simmer.dev_"+definition.Spec.Names.Kind]
			if !ok {
				t.Fatal("it has no check")
			}
			for _, test := range tests {
				if status, message := health(t, script, test.object); status != test.status || message != test.message {
					t.Errorf("%s: got %s (%s), want %s (%s)", test.object, status, message, test.status, test.message)
				}
			}
		})
	}
}
