package commandtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
)

// A Result is what a command printed.
type Result struct {
	*testing.T
	Stdout, Stderr string
}

// Prints checks standard output, whatever the width of its columns.
func (r Result) Prints(lines ...string) Result {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.Stdout) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	if !slices.Equal(got, lines) {
		r.Errorf("standard output is\n%swant\n%s", r.Stdout, strings.Join(lines, "\n"))
	}
	return r
}

// Says checks that standard error holds each phrase.
func (r Result) Says(phrases ...string) Result {
	r.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(r.Stderr, phrase) {
			r.Errorf("standard error lacks %q:\n%s", phrase, r.Stderr)
		}
	}
	return r
}

// AppliedFunction returns the Function in a printed manifest, which kubectl apply must be able to copy into its annotation.
func (r Result) AppliedFunction() *v1alpha1.Function {
	r.Helper()
	var fn v1alpha1.Function
	copied, err := yaml.YAMLToJSON([]byte(r.Stdout))
	if err != nil || yaml.Unmarshal(copied, &fn) != nil || len(copied) > apivalidation.TotalAnnotationSizeLimitB-1<<10 {
		r.Fatalf("the manifest has %d bytes as JSON (%v)", len(copied), err)
	}
	return &fn
}

// WantSpec compares a spec with one in YAML.
func WantSpec[T any](f *Fixture, got T, text string) {
	f.Helper()
	var want T
	f.Must(yaml.UnmarshalStrict([]byte(text), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("-want +got:\n%s", diff)
	}
}
