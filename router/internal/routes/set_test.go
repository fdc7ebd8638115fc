package routes

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
)

// drawRoute draws from so few addresses that most routes bear on another.
func drawRoute(t *rapid.T, name types.NamespacedName) *Route {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	text := pick("methods", "", "", "GET ", "POST ", "GET,POST ") + pick("host", "", "", "h", "i")
	for range rapid.IntRange(1, 2).Draw(t, "segments") {
		text += "/" + fmt.Sprintf(pick("segment", "a%.0s", "a%.0s", "1%.0s", "{%s}", "{%s:[0-9]+}", "{%s:[0-9a]+}", "{%s:.+}", "{%.0s"), fmt.Sprint("p", len(text)))
	}
	text += pick("kind", "", "*")
	r := rapid.SampledFrom([]*v1alpha1.Route{route(text, 0), moved("", text), held("", text, 10), held("", text, 20)}).Draw(t, "status")
	r.Namespace, r.Name, r.CreationTimestamp = name.Namespace, name.Name, route(text, rapid.IntRange(0, 3).Draw(t, "age")).CreationTimestamp
	r.Spec.Internal = rapid.IntRange(0, 5).Draw(t, "internal") == 5
	if rapid.Bool().Draw(t, "guarded") {
		guarded(r)
	}
	return Compile(r)
}

func answers(table *Table) map[string]string {
	all := map[string]string{}
	for namespace, list := range table.unserved {
		for _, u := range list.routes {
			all["unserved in "+namespace] += fmt.Sprintf("%p %s ", u.Route, u.Reason)
		}
	}
	describe := func(m Match) string { return fmt.Sprintf("%p %v %s %v", m.Route, m.Allow, m.Path, m.Params) }
	for _, method := range []string{"GET", "POST"} {
		for _, path := range []string{"/", "/a", "/1", "/b", "/a/a", "/a/1", "/1/a", "/1/1", "/b/b", "/a/1/b"} {
			all[method+" internal "+path] = describe(table.MatchInternal(method, "/x"+path))
			for _, host := range []string{"h", "i", "other"} {
				all[method+" "+host+path] = describe(table.Match(host, method, path))
			}
		}
	}
	return all
}

// refusedByRule holds each route against every other, with no index.
func refusedByRule(routes []*Route) map[*Route]bool {
	var entries, winners []*Entry
	for _, route := range routes {
		entries = append(entries, newEntry(route))
	}
	slices.SortFunc(entries, byRank)
	refused := map[*Route]bool{}
	for _, e := range entries {
		refused[e.Route] = !e.Valid() || slices.ContainsFunc(winners, func(w *Entry) bool { return w.blocks(e) })
		if !refused[e.Route] {
			winners = append(winners, e)
		}
	}
	return refused
}

// A router that has seen every change must agree with one that has just started.
func TestOutcomeDoesNotDependOnHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set, current, told := NewSet(), map[types.NamespacedName]*Route{}, map[*Route]*Refusal{}
		for range 15 {
			changes := map[types.NamespacedName]*Route{}
			for range rapid.IntRange(1, 3).Draw(t, "changes") {
				name := types.NamespacedName{Namespace: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "namespace"), Name: fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "name"))}
				changes[name] = nil
				if rapid.IntRange(0, 3).Draw(t, "fate") < 3 {
					changes[name] = drawRoute(t, name)
				}
			}
			maps.Copy(current, changes)
			maps.DeleteFunc(current, func(_ types.NamespacedName, r *Route) bool { return r == nil })
			old := set.Table()
			oldAnswers := answers(old)
			for _, entry := range set.Apply(changes) {
				told[entry.Route] = entry.Refusal
			}

			if now := answers(old); !maps.Equal(oldAnswers, now) {
				t.Fatalf("the table in use changed (-before +after):\n%s", cmp.Diff(oldAnswers, now))
			}
			routes := slices.Collect(maps.Values(current))
			fresh, refusals := settle(routes...)
			if want, got := answers(fresh), answers(set.Table()); !maps.Equal(want, got) {
				t.Fatalf("answers (-fresh +changed):\n%s", cmp.Diff(want, got))
			}
			for route, refused := range refusedByRule(routes) {
				got, evaluated := told[route]
				if !evaluated || (got != nil) != refused || refused && *got != refusals[route] {
					t.Fatalf("%s: told %t of %v; want refused %t, with %v", client.ObjectKeyFromObject(route), evaluated, got, refused, refusals[route])
				}
			}
		}

		for name := range current {
			set.Apply(map[types.NamespacedName]*Route{name: nil})
		}
		if left := len(set.entries) + len(set.valid) + len(set.served) + len(set.table.trees) + len(set.table.unserved) + len(set.table.mixedCase); left > 0 {
			t.Fatalf("%d entries outlive the routes", left)
		}
	})
}

func TestChangeEvaluatesOnlyTheRoutesThatItBearsOn(t *testing.T) {
	set := NewSet()
	put := func(r *v1alpha1.Route) (evaluated []string) {
		for _, entry := range set.Apply(map[types.NamespacedName]*Route{client.ObjectKeyFromObject(r): Compile(r)}) {
			evaluated = append(evaluated, entry.Namespace+" "+entry.Name)
		}
		return evaluated
	}
	for i := range 100 {
		put(held("bystander", fmt.Sprint("/api/", i), 10))
	}
	put(held("owner", "/api/a*", 10))
	put(moved("waiting", "/api/a/b"))

	leaving := moved("owner", "/api/c")
	leaving.Name = "/api/a*"
	if got, want := put(leaving), []string{"owner /api/a*", "waiting /api/a/b"}; !slices.Equal(got, want) {
		t.Errorf("evaluated %q, want %q", got, want)
	}
	if got := match(set.Table(), "GET /api/a/b").Route; got == nil || got.Namespace != "waiting" {
		t.Errorf("the path that was given up goes to %v", got)
	}
}

// BenchmarkSet has 10,000 routes in the shapes that cost most, beside the usual one.
func BenchmarkSet(b *testing.B) {
	for name, text := range map[string]func(int) string{
		"literal paths":     func(i int) string { return fmt.Sprint("/api/", i) },
		"a parameter first": func(i int) string { return fmt.Sprint("/{tenant}/", i) },
		"half with a host":  func(i int) string { return fmt.Sprint([]string{"", fmt.Sprint("h", i)}[i%2], "/", i) },
		"one path":          func(int) string { return "/" },
	} {
		all := map[types.NamespacedName]*Route{}
		for i := range 10_000 {
			r := held("team", text(i), 10)
			r.Name = strconv.Itoa(i)
			all[client.ObjectKeyFromObject(r)] = Compile(r)
		}
		b.Run(name+"/start", func(b *testing.B) {
			for b.Loop() {
				NewSet().Apply(all)
			}
		})
		b.Run(name+"/change", func(b *testing.B) {
			set, first := NewSet(), types.NamespacedName{Namespace: "team", Name: "0"}
			set.Apply(all)
			for b.Loop() {
				set.Apply(map[types.NamespacedName]*Route{first: all[first]})
			}
		})
	}
}
