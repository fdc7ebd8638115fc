package routes

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func guarded(r *v1alpha1.Route) *v1alpha1.Route {
	r.Spec.Auth = &v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys"}}
	return r
}

func overBudget(r *v1alpha1.Route) *Route { return &Route{Route: r, rejection: tooMany} }

// bypassed returns why the route is unserved that m passes over, if there is one.
func bypassed(t *testing.T, m Match) api.Reason {
	if m.Route == nil || !m.HasUnserved() {
		return ""
	}
	if u, _ := m.Bypassed(t.Context(), m.Route, func(*Unserved) bool { return true }); u != nil {
		return u.Reason
	}
	return ""
}

func TestUnservedRouteClosesWhatItMayHaveTaken(t *testing.T) {
	deep := strings.Repeat("/a", 20)
	for _, test := range []struct {
		unserved, served, request string
		closed                    bool
	}{
		{"/admin*", "/*", "GET /admin/x", true},
		{"/admin*", "/*", "GET /%61dmin", true},
		{"/admin*", "/*", "GET /administer", false},
		{"/admin", "/*", "GET /admin/x", false},
		{"POST /admin", "/*", "GET /admin", false},
		{"H/admin", "/admin", "GET h/admin", true},
		{"h/admin", "/*", "GET i/admin", false},
		{"/admin", "h/*", "GET h/admin", false},
		{"/*", "/health", "GET /health", false},
		{"/a*", "/a/b*", "GET /a/b/c", false},
		{"/u/{id}", "/u/me", "GET /u/me", false},
		{"/u/{id:[0-9]+}", "/u/me", "GET /u/me", false},
		{"/u/{id:[0-9]+}", "/u/{name}", "GET /u/7", true},
		{"/u/{id:[^/]{2}}/keys", "/*", "GET /u/77/keys", true},
		{"/u/{id:[^/]{2}}/keys", "/*", "GET /u/77/name", false},
		{"/f/{name:.+}", "/*", "GET /f/a/b", true},
		{deep, "/*", "GET " + deep, true},

		// Specs that only a webhook which is switched off lets in.
		{"/a/{", "/*", "GET /a/b/c", true},
		{"/a/{", "/*", "GET /b", false},
		{"/a/*/c", "/*", "GET /a/b/c", true},
		{"/a%20b", "/*", "GET /a%20b", true},
		{"/a//b*", "/a/b*", "GET /a/b", true},
		{"get /a", "/*", "GET /a", true},
		{"h:80/a", "/*", "GET h/a", true},
	} {
		table, _ := settle(overBudget(guarded(route(test.unserved, 1))), Compile(route(test.served, 0)))
		m := match(table, test.request)
		if closed := bypassed(t, m) != ""; m.Route == nil || closed != test.closed {
			t.Errorf("%+v: closed is %t, and the route %v", test, closed, m.Route)
		}
	}
}

func TestNoRequestOfAGuardedRoutePassesOnceItIsUnserved(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var all []*Route
		for i := range 5 {
			all = append(all, drawRoute(r, types.NamespacedName{Namespace: "x", Name: fmt.Sprint(i)}))
		}
		guarded(all[0].Route)
		before, _ := settle(all...)
		after, _ := settle(append(all[1:], overBudget(all[0].Route))...)
		for _, path := range []string{"/", "/a", "/1", "/b", "/a/a", "/a/1", "/1/a", "/1/1", "/b/b", "/a/1/b"} {
			for name, find := range map[string]func(*Table) Match{
				"h":        func(table *Table) Match { return table.Match("h", "GET", path) },
				"other":    func(table *Table) Match { return table.Match("other", "GET", path) },
				"internal": func(table *Table) Match { return table.MatchInternal("GET", "/x"+path) },
			} {
				if now := find(after); find(before).Route == all[0] && now.Route != nil && bypassed(t, now) == "" {
					r.Fatalf("%s%s was for %+v, and goes to %+v", name, path, all[0].Spec, now.Route.Spec)
				}
			}
		}
	})
}

func TestUnservedRouteClosesNothingOfAnotherNamespaceOrPort(t *testing.T) {
	internal := route("/*", 0)
	internal.Namespace, internal.Name, internal.Spec.Internal = "late", "internal", true
	table, _ := settle(
		Compile(held("first", "/a*", 10)), Compile(held("late", "/b*", 20)), Compile(internal),
		Compile(guarded(moved("late", "/{x}/admin"))), overBudget(guarded(moved("third", "/a/admin"))),
		Unknown(&v1alpha1.Route{}),
	)
	for name, test := range map[string]struct {
		match Match
		want  api.Reason
	}{
		"its own":  {match(table, "GET /b/admin"), api.ReasonRouteConflict},
		"another":  {match(table, "GET /a/admin"), ""},
		"internal": {table.MatchInternal("GET", "/late/b/admin"), ""},
	} {
		if got := bypassed(t, test.match); got != test.want || test.match.Route == nil {
			t.Errorf("%s: got %q and the route %v, want %q", name, got, test.match.Route, test.want)
		}
	}
}

func TestOpenRouteIsToldWhileAGuardedDuplicateClosesIt(t *testing.T) {
	set, closed := NewSet(), false
	open, twin := held("shop", "/a", 10), guarded(moved("shop", "/a"))
	twin.Name = "twin"
	for _, step := range []struct {
		changed *v1alpha1.Route
		to      *Route
		want    bool
	}{{open, Compile(open), false}, {twin, Compile(twin), true}, {twin, nil, false}} {
		for _, entry := range set.Apply(map[types.NamespacedName]*Route{client.ObjectKeyFromObject(step.changed): step.to}) {
			if entry.Route.Route == open {
				closed = set.DuplicateWithAuth(entry) != nil
			}
		}
		if closed != step.want {
			t.Errorf("after a change of %s, closed is %t", step.changed.Name, closed)
		}
	}
}

func TestPathIsClosedUntilItsRouteFitsTheBudget(t *testing.T) {
	all, list := numbered(maxIssuers+1, "/%d")
	for i, r := range list {
		r.Spec.Auth = &v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: fmt.Sprint("https://i", i), Audience: "a"}}
	}
	open := route("/*", 0)
	all[client.ObjectKeyFromObject(open)] = open
	budget, set, last := new(Budget), NewSet(), list[maxIssuers]
	set.Apply(budget.Apply(all))
	full := set.Table()
	set.Apply(budget.Apply(changes{client.ObjectKeyFromObject(list[0]): nil}))

	if got := bypassed(t, match(full, "GET "+last.Name)); got != api.ReasonOverBudget {
		t.Errorf("beyond the budget, the reason is %q", got)
	}
	if m := match(set.Table(), "GET "+last.Name); m.Route.Route != last || m.HasUnserved() {
		t.Errorf("once there is room, the request goes to %s, and HasUnserved is %t", m.Route.Name, m.HasUnserved())
	}
}
