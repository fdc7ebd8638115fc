package observe

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/revision"
)

func TestASpecHasARevisionOnlyOnceItsOwnSourceIsPrepared(t *testing.T) {
	fromBuilder := func(reason api.Reason) func(*v1alpha1.Function) {
		return func(f *v1alpha1.Function) { f.Status.Source.Reason, f.Status.Source.Message = string(reason), "log" }
	}
	for name, test := range map[string]struct {
		change func(*v1alpha1.Function)
		want   api.Reason
	}{
		"ready":        {func(*v1alpha1.Function) {}, ""},
		"scaled since": {func(f *v1alpha1.Function) { f.Generation, f.Spec.Scaling.MinInstances = 2, 3 }, ""},
		"edited since": {func(f *v1alpha1.Function) { f.Generation, f.Spec.Source.URL.URL = 2, "b" }, api.ReasonFetching},
		"now inline":   {func(f *v1alpha1.Function) { f.Spec.Source = v1alpha1.Source{Files: map[string]string{"a": ""}} }, ""},
		"not seen":     {func(f *v1alpha1.Function) { f.Status.Source = nil }, api.ReasonFetching},
		"no artifact":  {func(f *v1alpha1.Function) { f.Status.Source.Artifact = nil }, api.ReasonFetching},
		"building":     {fromBuilder(api.ReasonBuilding), api.ReasonBuilding},
		"failed":       {fromBuilder(api.ReasonBuildFailed), api.ReasonBuildFailed},
	} {
		function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{Generation: 1}}
		function.Spec.Source.URL = &v1alpha1.URLSource{URL: "a"}
		function.Status.Source = &v1alpha1.SourceStatus{ObservedGeneration: 1, Reason: "Ready", Artifact: &v1alpha1.Blob{Digest: "d"}}
		before, _ := latest(function)
		function.Status.LatestRevision = before.Name
		test.change(function)

		r, problem := latest(function)
		switch {
		case reason(problem) != test.want || (r.Name == "") != (problem != nil):
			t.Errorf("%s: got the revision %q and %+v, want %q", name, r.Name, problem, test.want)
		case problem == nil && (r.Source == nil) != (function.Spec.Source.URL == nil):
			t.Errorf("%s: the revision's source is %+v", name, r.Source)
		case problem != nil && strings.Contains(problem.Summary, "log"):
			t.Errorf("%s: callers are told %q", name, problem.Summary)
		}
	}
}

func TestRevisionThatAnEarlierSimmerDidNotBuildIsKept(t *testing.T) {
	function := &v1alpha1.Function{}
	function.Spec.Source.Files = map[string]string{"main.py": "", "pyproject.toml": "[project]\ndependencies = ['flask']"}
	if _, problem := latest(function); reason(problem) != api.ReasonFetching {
		t.Errorf("a new Function does not wait for the builder: %+v", problem)
	}
	function.Status.LatestRevision = revision.Of(function).Name
	if r, problem := latest(function); r.Name != function.Status.LatestRevision || problem != nil {
		t.Errorf("got the revision %q and %+v, want %q", r.Name, problem, function.Status.LatestRevision)
	}
}
