package routes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// route reads "[METHOD,METHOD ][host]/path", where a final "*" makes it a prefix.
// That text is also its name.
func route(text string, created int) *v1alpha1.Route {
	r := &v1alpha1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: text, Generation: 2, CreationTimestamp: metav1.Unix(int64(created), 0)},
		Spec:       v1alpha1.RouteSpec{Function: "f"},
	}
	if methods, rest, ok := strings.Cut(text, " "); ok {
		r.Spec.Methods, text = strings.Split(methods, ","), rest
	}
	host, path, _ := strings.Cut(text, "/")
	r.Spec.Host = host
	if prefix, ok := strings.CutSuffix(path, "*"); ok {
		r.Spec.Prefix = "/" + prefix
	} else {
		r.Spec.Path = "/" + path
	}
	return r
}

// build takes routes oldest first.
func build(texts ...string) (*Table, map[*Route]Refusal) {
	var routes []*Route
	for i, text := range texts {
		routes = append(routes, Compile(route(text, i)))
	}
	return settle(routes...)
}

// settle returns a table of routes, and why each of those left out is.
func settle(routes ...*Route) (*Table, map[*Route]Refusal) {
	changes := map[types.NamespacedName]*Route{}
	for _, route := range routes {
		changes[client.ObjectKeyFromObject(route)] = route
	}
	set, refusals := NewSet(), map[*Route]Refusal{}
	for _, entry := range set.Apply(changes) {
		if entry.Refusal != nil {
			refusals[entry.Route] = *entry.Refusal
		}
	}
	return set.Table(), refusals
}

func match(table *Table, request string) Match {
	method, url, _ := strings.Cut(request, " ")
	host, path, _ := strings.Cut(url, "/")
	return table.Match(host, method, "/"+path)
}

func TestMoreSpecificRouteWinsWhateverItsAge(t *testing.T) {
	for _, test := range []struct{ request, winner, loser string }{
		{"GET API.example./a", "api.EXAMPLE/*", "/a"},
		{"GET other.example/a", "/*", "api.example/a"},
		{"POST api.example/a", "/a", "GET api.example/a"},
		{"GET /", "/", "/*"},
		{"GET /a/b", "/{x}/{y}", "/a/b*"},
		{"GET /a/b/c", "/a/b*", "/a*"},
		{"GET /a/b/c", "/{x}/b*", "/a*"},
		{"GET /a/b", "/a*", "/{x}*"},
		{"GET /ab", "/*", "/a*"},
		{"GET /a", "/a/*", "/*"},
		{"GET /a/", "/*", "/a"},
		{"GET /1", "/1", "/{n:[0-9]+}"},
		{"GET /1", "/{n:[0-9]+}", "/{x}"},
		{"GET /1a", "/{x}", "/{n:[0-9]+}"},
		{"GET /a/b", "/a/{y}", "/{x}/b"},
		{"GET /a/c", "/{x}/c", "/a/b"},
		{"GET /a/b", "/{x}/{y}", "/{rest:.+}"},
		{"GET /a%2Fb", "/{x}", "/a/b"},
		{"GET /caf%C3%A9", "/café", "/{x}"},
		{"POST /a", "POST /a", "GET /a"},
		{"POST /a/b", "/a*", "GET /a/b"},
	} {
		for _, order := range [][]string{{test.winner, test.loser}, {test.loser, test.winner}} {
			table, refusals := build(order...)
			if got := match(table, test.request); len(refusals) > 0 || got.Route == nil || got.Route.Name != test.winner {
				t.Errorf("%s among %q: got %+v and refusals %v, want %s", test.request, order, got, refusals, test.winner)
			}
		}
	}
}

func TestOlderOfTwoOverlappingExpressionsWins(t *testing.T) {
	for _, order := range [][]string{{"/{a:[0-9]+}", "/{b:[0-9a-f]+}"}, {"/{b:[0-9a-f]+}", "/{a:[0-9]+}"}} {
		table, _ := build(order...)
		if got := match(table, "GET /1").Route.Name; got != order[0] {
			t.Errorf("among %q, %s won", order, got)
		}
	}
}

func TestMatchGivesThePathAndParameters(t *testing.T) {
	table, _ := build("/u/{id}/{n:[0-9]+}", "/u/{name}/x", "/t/{tenant}*", "/t/{a}/{b}/never", "/files/{name:.+}")
	for request, want := range map[string]string{
		"GET /u/a%20b/1":      "/ [{id a b} {n 1}]",
		"GET /u/a/x":          "/ [{name a}]",
		"GET /t/acme":         "/ [{tenant acme}]",
		"GET /t/acme/a%2Fb/c": "/a%2Fb/c [{tenant acme}]",
		"GET /files/a/b%20c":  "/ [{name a/b c}]",
		"GET /u//x":           " []",
	} {
		if m := match(table, request); fmt.Sprint(m.Path, " ", m.Params) != want {
			t.Errorf("%s: got %s %v, want %s", request, m.Path, m.Params, want)
		}
	}
}

func TestWrongMethodListsTheRightOnes(t *testing.T) {
	table, _ := build("PUT,GET /a", "GET,DELETE /*", "PATCH /b")
	if got, want := match(table, "POST /a"), []string{"DELETE", "GET", "PUT"}; got.Route != nil || !slices.Equal(got.Allow, want) {
		t.Errorf("got %+v, want to allow %v", got, want)
	}
}

func TestNewerOfTwoRoutesForTheSameRequestsIsRefused(t *testing.T) {
	for _, pair := range [][2]string{
		{"/a", "GET /a"}, {"GET /a", "/a"}, {"GET,PUT /a", "POST,PUT /a"}, {"/{x}", "/{y}"},
		{"/{x:[0-9]+}", "/{y:[0-9]+}"}, {"/a*", "/a/*"}, {"a.example/", "A.example/"},
	} {
		_, refusals := build(pair[:]...)
		if len(refusals) != 1 {
			t.Errorf("%q: refusals = %v, want one", pair, refusals)
		}
		for loser, refusal := range refusals {
			if loser.Name != pair[1] || refusal.Reason != api.ReasonRouteConflict || !strings.Contains(refusal.Message, `"`+pair[0]+`"`) {
				t.Errorf("%q: refused %s with %v", pair, loser.Name, refusal)
			}
		}
	}
}

func TestRouteThatIsServedKeepsItsPlaceAgainstAnOlderOne(t *testing.T) {
	ready := func(reason api.Reason, generation int64) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: string(reason), ObservedGeneration: generation}}
	}
	for name, test := range map[string]struct{ older, newer []metav1.Condition }{
		"the older was just edited":      {ready(api.ReasonReady, 1), ready(api.ReasonReady, 2)},
		"the older has no status":        {nil, ready(api.ReasonReady, 2)},
		"the newer was just edited":      {ready(api.ReasonRouteConflict, 2), ready(api.ReasonReady, 1)},
		"the newer's function is absent": {ready(api.ReasonRouteConflict, 2), ready(api.ReasonFunctionNotFound, 2)},
	} {
		older, newer := route("/a", 1), route("/a", 2)
		older.Namespace, older.Status.Conditions = "other", test.older
		newer.Name, newer.Status.Conditions = "private-name", test.newer
		table, refusals := settle(Compile(older), Compile(newer))
		if got := match(table, "GET /a").Route.Name; got != newer.Name || len(refusals) != 1 {
			t.Errorf("%s: %s won, with refusals %v", name, got, refusals)
		}
		for _, refusal := range refusals {
			if strings.Contains(refusal.Message, newer.Name) || strings.Contains(refusal.Message, newer.Namespace) {
				t.Errorf("%s: %q names another namespace's route", name, refusal.Message)
			}
		}
	}
}

func TestInvalidRouteIsRefusedAlone(t *testing.T) {
	table, refusals := build("/{", "/a")
	if match(table, "GET /a").Route == nil || len(refusals) != 1 {
		t.Fatalf("refusals = %v, want one, and the other route served", refusals)
	}
	for _, refusal := range refusals {
		if refusal.Reason != api.ReasonInvalidRoute || !strings.Contains(refusal.Message, "spec.path") {
			t.Errorf("refusal = %v", refusal)
		}
	}
}
