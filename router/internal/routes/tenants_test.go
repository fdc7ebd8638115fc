package routes

import (
	"maps"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// held returns a route that has been served at its address since then.
func held(namespace, text string, since int) *v1alpha1.Route {
	r := route(text, 100)
	r.Namespace = namespace
	r.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: string(api.ReasonReady), ObservedGeneration: r.Generation}}
	r.Status.Tenure = &v1alpha1.RouteTenure{Address: r.Spec.Address(), Since: metav1.NewMicroTime(time.Unix(int64(since), 0))}
	return r
}

// moved returns the oldest route of all, just after it was given a new address.
func moved(namespace, text string) *v1alpha1.Route {
	r := route(text, 0)
	r.Namespace, r.Generation, r.Status = namespace, r.Generation+1, held(namespace, "/before", 1).Status
	return r
}

func buildFrom(all ...*v1alpha1.Route) (table *Table, refused string) {
	var routes []*Route
	for _, r := range all {
		routes = append(routes, Compile(r))
	}
	table, refusals := settle(routes...)
	for r := range refusals {
		refused += r.Namespace
	}
	return table, refused
}

func TestRouteWithAHostKnowsWhileAnotherNamespaceTakesSomeOfItsPaths(t *testing.T) {
	set, shadowed := NewSet(), map[string]bool{}
	apply := func(r *v1alpha1.Route, route *Route) {
		for _, entry := range set.Apply(map[types.NamespacedName]*Route{client.ObjectKeyFromObject(r): route}) {
			shadowed[entry.Namespace] = entry.Shadowed
		}
	}
	login := held("first", "/login", 10)
	for _, r := range []*v1alpha1.Route{held("shop", "shop/*", 20), held("blog", "blog/posts*", 20), held("oldest", "old/*", 5), login} {
		apply(r, Compile(r))
	}
	if want := map[string]bool{"shop": true, "blog": false, "oldest": false, "first": false}; !maps.Equal(shadowed, want) {
		t.Errorf("got %v, want %v", shadowed, want)
	}
	apply(login, nil)
	if shadowed["shop"] {
		t.Error("it is shadowed by a route that has gone")
	}
}

func TestNamespacesDoNotOverlapOnOneHost(t *testing.T) {
	for pair, overlap := range map[[2]string]bool{
		{"/a*", "/a/b"}: true, {"/a*", "/a"}: true, {"/*", "/a/b*"}: true, {"h/a*", "H/a/b"}: true,
		{"/u/{id}", "/u/me"}: true, {"/{x}/b", "/a/{y}"}: true, {"/{n:[0-9]+}", "/7"}: true, {"/{n:[0-9]+}", "/{x}"}: true,
		{"/f/{name:.+}", "/f/a/b"}: true, {"/f/{name:[^.]+}", "/f/a/b"}: true, {"GET /a", "POST /a"}: true,

		{"/a*", "/ab"}: false, {"/a", "/a/b*"}: false, {"/a", "/a/"}: false, {"h/a*", "i/a*"}: false,
		{"/u/{id}", "/u/me/x"}: false, {"/{n:[0-9]+}", "/a"}: false, {"/{n:[0-9]+}", "/7/a"}: false,
		{"/f/{name}.txt", "/f/a/b.txt"}: false, {"/f/{name:.+}", "/g/a"}: false,
	} {
		for _, order := range [][2]string{pair, {pair[1], pair[0]}} {
			want := map[bool]string{true: "late"}[overlap]
			if _, refused := buildFrom(held("first", order[0], 10), moved("late", order[1])); refused != want {
				t.Errorf("%q: %q is refused, want %q", order, refused, want)
			}
		}
	}
}

func TestRouteWithAHostTakesNothingThatAnotherNamespaceHadFirst(t *testing.T) {
	early := []*v1alpha1.Route{held("early", "GET /a*", 10), held("early", "/a/added", 30), held("later", "/b", 30)}
	for name, hosted := range map[string]*v1alpha1.Route{"served": held("host", "h/*", 20), "just moved": moved("host", "h/*")} {
		table, refused := buildFrom(append(early, hosted)...)
		owners := map[string]string{"GET h/a/x": "early", "GET h/a/added": "early", "POST h/a/x": "", "GET h/c": "host", "GET i/b": "later"}
		if name == "served" {
			owners["GET h/b"] = "host"
		}
		for request, want := range owners {
			var got string
			if r := match(table, request).Route; r != nil {
				got = r.Namespace
			}
			if got != want || refused != "" {
				t.Errorf("%s: %s goes to %q, want %q; %q is refused", name, request, got, want, refused)
			}
		}
	}
}

func TestRouteWithAHostIsRefusedIfItCouldGetNoRequest(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"/a", "h/a"}: "host", {"/a*", "h/a/{x}"}: "host", {"/{x}", "h/{n:[0-9]+}"}: "host",
		{"/a", "h/a*"}: "", {"/a", "h/{x}"}: "", {"/f/{x:.+}.png", "h/f/a"}: "",
	} {
		if _, refused := buildFrom(held("early", pair[0], 10), moved("host", pair[1])); refused != want {
			t.Errorf("%q: %q is refused, want %q", pair, refused, want)
		}
		if _, refused := buildFrom(moved("late", pair[0]), held("host", pair[1], 10)); refused != "" {
			t.Errorf("%q in the other order: %q is refused", pair, refused)
		}
	}
}

func TestEditThatKeepsTheAddressKeepsTheTenure(t *testing.T) {
	edited := held("host", "h/a", 10)
	edited.Generation++
	table, refused := buildFrom(edited, held("later", "/a", 20), moved("rival", "h/a"))
	if got := match(table, "GET h/a").Route; refused != "rival" || got.Namespace != "host" {
		t.Errorf("the request goes to %s, and %q is refused", got.Namespace, refused)
	}
}

func TestInternalRoutesContestNothing(t *testing.T) {
	internal := moved("late", "/a/b")
	internal.Spec.Internal = true
	if _, refused := buildFrom(held("first", "/a*", 10), internal); refused != "" {
		t.Errorf("%q is refused", refused)
	}
}

func TestRefusalTellsNothingOfTheOtherNamespace(t *testing.T) {
	late := Compile(moved("late", "/*"))
	_, refusals := settle(Compile(held("secret", "/secret", 10)), late)
	if got := refusals[late]; got.Reason != api.ReasonRouteConflict || strings.Contains(got.Message, "secret") {
		t.Errorf("got %+v", got)
	}
}
