package docs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/checkout"
	"simmer.dev/simmer/internal/testutil/manualtest"
)

// render has helm check values against the chart's schema and templates.
func render(t *testing.T, values string, flags ...string) error {
	command := exec.CommandContext(t.Context(), "helm", append([]string{"template", "simmer", "manifests/chart", "--values=-"}, flags...)...)
	command.Dir, command.Stdin = checkout.Path("."), strings.NewReader(values)
	if _, err := command.Output(); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return errors.New(string(exit.Stderr))
		}
		return err
	}
	return nil
}

// checkYAML accepts a whole object, a part of one of Simmer's, or the chart's values.
func checkYAML(t *testing.T, text string) error {
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := yaml.Unmarshal(data, &fields); err != nil {
		return err
	}
	if fields["kind"] != nil {
		types := runtime.NewScheme()
		if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
			return err
		}
		_, _, err := serializer.NewCodecFactory(types, serializer.EnableStrict).UniversalDeserializer().Decode(data, nil, nil)
		return err
	}
	var refusals []error
	for _, part := range []any{
		&v1alpha1.Function{}, &v1alpha1.Route{}, &v1alpha1.Trigger{}, &v1alpha1.Policy{}, &v1alpha1.FunctionSpec{}, &v1alpha1.RouteSpec{},
	} {
		unknown, err := json.UnmarshalStrict(data, part)
		err = errors.Join(append(unknown, err)...)
		if err == nil {
			return nil
		}
		refusals = append(refusals, fmt.Errorf("as %T: %w", part, err))
	}
	if err := render(t, text); err != nil {
		return errors.Join(append(refusals, fmt.Errorf("as values: %w", err))...)
	}
	return nil
}

func TestCheckYAMLRefusesMistakes(t *testing.T) {
	for _, text := range []string{
		"{apiVersion: simmer.dev/v1alpha1, kind: Route, spec: {pth: /a}}",
		"source: {git: {URL: a}}",
		"router: {service: {type: Balancer}}",
	} {
		if checkYAML(t, text) == nil {
			t.Errorf("%s passes", text)
		}
	}
}

func TestYAMLHasOnlyFieldsThatExist(t *testing.T) {
	t.Parallel()
	for _, page := range manualtest.Pages(t) {
		for _, block := range page.Blocks {
			if block.Language != "yaml" {
				continue
			}
			for document := range strings.SplitSeq(block.Text, "\n---\n") {
				if err := checkYAML(t, document); err != nil {
					t.Errorf("%s: %v", block.Where, err)
				}
			}
		}
	}
}

// forEachCall visits the commands of the manual's blocks.
func forEachCall(t *testing.T, visit func(where string, words []string)) {
	t.Helper()
	for _, page := range manualtest.Pages(t) {
		for _, block := range page.Blocks {
			calls, err := manualtest.Calls(block.Script())
			if err != nil {
				t.Errorf("%s: %v", block.Where, err)
			}
			for _, words := range calls {
				visit(block.Where, words)
			}
		}
	}
}

func TestChartTakesTheValuesThatCommandsSet(t *testing.T) {
	t.Parallel()
	count := 0
	forEachCall(t, func(where string, words []string) {
		var flags []string
		for i, word := range words[:len(words)-1] {
			if words[0] == "helm" && strings.HasPrefix(word, "--set") {
				flags = append(flags, word, words[i+1])
			}
		}
		if len(flags) > 0 {
			count++
			if err := render(t, "", flags...); err != nil {
				t.Errorf("%s: %v", where, err)
			}
		}
	})
	if count == 0 {
		t.Error("found no helm command")
	}
}

func TestFilesThatCommandsNameExist(t *testing.T) {
	ours := regexp.MustCompile(`^(\./)?(cmd|examples|internal|manifests|test)/`)
	forEachCall(t, func(where string, words []string) {
		for _, word := range slices.DeleteFunc(words, func(word string) bool { return !ours.MatchString(word) }) {
			if _, err := os.Stat(checkout.Path(word)); err != nil {
				t.Errorf("%s: %v", where, err)
			}
		}
	})
}
