package routes

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

type changes = map[types.NamespacedName]*v1alpha1.Route

// numbered returns n routes, from the oldest, whose texts are format with their number.
func numbered(n int, format string) (all changes, list []*v1alpha1.Route) {
	all = changes{}
	for i := range n {
		r := route(fmt.Sprintf(format, i), i)
		all[client.ObjectKeyFromObject(r)], list = r, append(list, r)
	}
	return all, list
}

// fitting returns how many of list are admitted, which must be its first.
func fitting(t *testing.T, outcome map[types.NamespacedName]*Route, list []*v1alpha1.Route) (count int) {
	t.Helper()
	for i, r := range list {
		switch got := outcome[client.ObjectKeyFromObject(r)]; {
		case got.Valid() && count == i:
			count++
		case got.Valid() || got.rejection.Reason != api.ReasonOverBudget:
			t.Fatalf("route %d has the refusal %v, after %d were admitted", i, got.rejection, count)
		}
	}
	return count
}

func TestOldestRoutesOfANamespaceFitItsBudget(t *testing.T) {
	var budget Budget
	all, list := numbered(maxRoutes+2, `/team/%d/{name:[\p{L}\p{N}_-]{1,255}}`)
	theirs := route("/other", 2*maxRoutes)
	theirs.Namespace = "other"
	all[client.ObjectKeyFromObject(theirs)] = theirs
	outcome := budget.Apply(all)
	if got := fitting(t, outcome, list); got != maxRoutes || !outcome[client.ObjectKeyFromObject(theirs)].Valid() {
		t.Errorf("%d routes fit, want %d and another namespace's", got, maxRoutes)
	}

	got := map[string]bool{}
	for name, r := range budget.Apply(changes{client.ObjectKeyFromObject(list[0]): nil}) {
		got[name.Name] = r != nil && r.Valid()
	}
	if diff := cmp.Diff(map[string]bool{list[0].Name: false, list[maxRoutes].Name: true}, got); diff != "" {
		t.Errorf("changes once there is room (-want +got):\n%s", diff)
	}
}

func TestCostlyRoutesUseUpTheBudgetInAnyOrderOfArrival(t *testing.T) {
	all, list := numbered(300, "/{a:.{1,1000}.{1,1000}}%d")
	want := fitting(t, new(Budget).Apply(all), list)
	if want < 100 || want == len(list) {
		t.Fatalf("%d of %d routes fit", want, len(list))
	}
	var budget Budget
	outcome := map[types.NamespacedName]*Route{}
	for name, r := range all {
		maps.Copy(outcome, budget.Apply(changes{name: r}))
	}
	if got := fitting(t, outcome, list); got != want {
		t.Errorf("%d routes fit when they come one by one, and %d when all at once", got, want)
	}
}

func TestNamespaceHasABoundedNumberOfIssuers(t *testing.T) {
	all, list := numbered(maxIssuers+2, "/%d")
	for i, r := range list {
		r.Spec.Auth = &v1alpha1.RouteAuth{JWT: &v1alpha1.JWTAuth{Issuer: fmt.Sprint("https://", i%(maxIssuers+1)), Audience: r.Name}}
	}
	for name, r := range new(Budget).Apply(all) {
		if want := name.Name != list[maxIssuers].Name; r.Valid() != want {
			t.Errorf("%s has the refusal %v", name, r.rejection)
		}
	}
}
