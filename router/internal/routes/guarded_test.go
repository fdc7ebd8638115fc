package routes

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestOnlyAnotherRoutesGuardCountsAndOnlyWhileItExists(t *testing.T) {
	set := NewSet()
	apply := func(name string, exists bool) *Table {
		var route *Route
		if exists {
			route = Compile(&v1alpha1.Route{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
				Spec:       v1alpha1.RouteSpec{Function: "app", Prefix: "/" + name, Internal: true},
			})
		}
		set.Apply(map[types.NamespacedName]*Route{{Namespace: "shop", Name: name}: route})
		return set.Table()
	}
	for i, table := range []*Table{apply("a", true), apply("b", true), apply("b", false)} {
		match := table.MatchInternal("GET", "/shop/a")
		if got, want := match.GuardedElsewhere(), i == 1; got != want {
			t.Errorf("after change %d: got %t, want %t", i, got, want)
		}
	}
}
