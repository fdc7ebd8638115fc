package observe

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

func TestNewLeaderResolvesRevisionsFromStatus(t *testing.T) {
	function := &v1alpha1.Function{}
	function.Spec.Source.Files = map[string]string{"main.py": "v3"}
	current, _ := latest(function)
	v3 := current.Name
	history := func(name string) *core.Revision {
		if name == "lost" {
			return nil
		}
		return &core.Revision{Name: name}
	}
	name := func(r *core.Revision) string {
		if r == nil {
			return ""
		}
		return r.Name
	}
	for title, test := range map[string]struct{ serving, loaded, latest, lastStart, good, tried string }{
		"never loaded":                       {latest: v3},
		"at rest":                            {serving: v3, loaded: v3, latest: v3, good: v3},
		"broken, while v2 replaces v1":       {serving: "v1", loaded: "v2", latest: v3, good: "v2"},
		"applied with no leader":             {serving: "v1", loaded: "v2", latest: "v2", good: "v2"},
		"applied while v2 was loading":       {serving: "v1", loaded: "v1", latest: "v2", good: "v1", tried: "v2"},
		"the good revision has been deleted": {serving: "v1", loaded: "lost", latest: v3, good: "v1"},
		"first release, at rest":             {serving: v3, latest: v3, good: v3},
		"first release, updating":            {serving: "v2", latest: v3, lastStart: "v2", good: "v2"},
		"first release, v2 replacing v1":     {serving: "v1", latest: v3, lastStart: "v2", good: "v1", tried: "v2"},
		"first release led last":             {serving: "v2", loaded: "v1", latest: "v2", good: "v2"},
	} {
		function.Status = v1alpha1.FunctionStatus{Revision: test.serving, LastLoadedRevision: test.loaded, LatestRevision: test.latest}
		if test.lastStart != "" {
			function.Status.LastColdStart = &v1alpha1.ColdStart{Revision: test.lastStart}
		}
		got, unprepared, recorded := resolve(function, history)
		if got.Name != v3 || unprepared != nil || name(recorded.Good) != test.good || name(recorded.Tried) != test.tried || recorded.Serving != test.serving {
			t.Errorf("%s: latest %q, good %q, tried %q and serving %q; want %+v",
				title, got.Name, name(recorded.Good), name(recorded.Tried), recorded.Serving, test)
		}
	}
}

func TestNewLeaderRecallsOnlyTheLatestRevisionsFailure(t *testing.T) {
	function := &v1alpha1.Function{}
	function.Spec.Source.Files = map[string]string{"main.py": "("}
	current, _ := latest(function)
	for title, test := range map[string]struct {
		latest, reason, failed string
		want                   *core.Problem
	}{
		"in full":             {current.Name, "SyntaxError", current.Name, &core.Problem{Reason: "SyntaxError", Summary: "a.py:1", Detail: "trace\nback"}},
		"before its output":   {current.Name, "LoadFailed", "old", &core.Problem{Reason: "LoadFailed", Summary: "the last load failed; see the function's Events"}},
		"an earlier revision": {"old", "SyntaxError", "old", nil},
		"the pool's":          {current.Name, "PoolEmpty", current.Name, nil},
	} {
		function.Status = v1alpha1.FunctionStatus{
			LatestRevision: test.latest,
			Conditions:     []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: test.reason}},
			LastFailure:    &v1alpha1.InstanceFailure{Revision: test.failed, Reason: "SyntaxError", Message: "a.py:1\ntrace\nback"},
		}
		_, _, recorded := resolve(function, func(string) *core.Revision { return nil })
		if diff := cmp.Diff(test.want, recorded.Failure); diff != "" {
			t.Errorf("%s (-want +got):\n%s", title, diff)
		}
	}
}
