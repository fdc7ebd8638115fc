package routes

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestTargetsShareByWeightUnlessHeadersMatch(t *testing.T) {
	targets := []v1alpha1.RouteTarget{
		{Function: "off"},
		{Function: "stable", Weight: 9},
		{Function: "canary", Weight: 1, Headers: map[string]string{"x-canary": "yes", "X-Team": "a"}},
		{Function: "preview", Headers: map[string]string{"X-Canary": "yes"}},
	}
	for _, test := range []struct {
		header http.Header
		want   map[string]int
	}{
		{http.Header{}, map[string]int{"stable": 9, "canary": 1}},
		{http.Header{"X-Canary": {"YES"}, "X-Team": {"a"}}, map[string]int{"stable": 9, "canary": 1}},
		{http.Header{"X-Canary": {"yes"}, "X-Team": {"b", "a"}}, map[string]int{"canary": 10}},
		{http.Header{"X-Canary": {"yes"}}, map[string]int{"preview": 10}},
	} {
		got := map[string]int{}
		for draw := range 10 {
			got[pick(targets, test.header, func(n int) int { return draw % n })]++
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%v (-want +got):\n%s", test.header, diff)
		}
	}
}

func TestInternalRoutesConflictOnlyInTheirNamespace(t *testing.T) {
	var all []*Route
	for i, namespace := range []string{"a", "b", "b"} {
		internal := route("/x", i)
		internal.Namespace, internal.Name, internal.Spec.Internal = namespace, strconv.Itoa(i), true
		all = append(all, Compile(internal))
	}
	public := Compile(route("/x", 3))
	table, refusals := settle(append([]*Route{public}, all...)...)
	if _, refused := refusals[all[2]]; !refused || len(refusals) != 1 {
		t.Errorf("got the refusals %v, want that of the second route in b", refusals)
	}
	for path, want := range map[string]*Route{"/a/x": all[0], "/b/x": all[1], "/c/x": nil, "/x": nil, "//x": nil, "/": nil} {
		if got := table.MatchInternal(http.MethodGet, path).Route; got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
	if got := match(table, "GET /x").Route; got != public {
		t.Errorf("the public gets %+v", got)
	}
}
