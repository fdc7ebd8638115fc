package routes

import (
	"context"
	"strings"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
)

// slow takes about 2,000 steps for each character.
const slow = "{a:(?:x?){1000}y*}"

func TestSlowExpressionIsNeverPassedOver(t *testing.T) {
	table, _ := build("/admin/{a:x*(?:x?){1000}}", "/*")
	first := match(table, "GET /admin/xxxxxxxx")
	if first.Undecided == nil || first.Route != nil {
		t.Fatalf("at first got %+v, want it undecided", first)
	}
	if got := first.Resume(t.Context()); got.Route != first.Undecided || got.Params[0].Value != "xxxxxxxx" {
		t.Errorf("once resumed, got %+v", got)
	}
	if got := match(table, "GET /admin/zzzzzzzz").Resume(t.Context()); got.Route == nil || got.Route.Name != "/*" {
		t.Errorf("a path that it does not match got %+v", got)
	}
	if got := match(table, "GET /admin/"+strings.Repeat("x", 60_000)).Resume(t.Context()); got.Undecided == nil || got.Route != nil {
		t.Errorf("a long path got the route %v, want it undecided", got.Route)
	}

	first.Undecided.slowMatches = make(chan struct{}, 1)
	first.Undecided.slowMatches <- struct{}{}
	left, leave := context.WithCancel(t.Context())
	leave()
	if got := first.Resume(left); got.Route != nil {
		t.Error("a match ran out of its namespace's turn")
	}
}

func TestOneNamespacesExpressionsDoNotDelayAnothersRequests(t *testing.T) {
	for _, test := range []struct{ ours, theirs, request string }{
		{"/shopping*", "/" + slow + "*", "GET /shopping/cart"},
		{"/{id:[a-z]+}/cart", "/" + slow + "/theirs", "GET /shopping/cart"},
		{"/{id:[a-z]+}/shopping", "/cart/" + slow, "GET /cart/shopping"},
		{"/shopping", "shop.example/" + slow, "GET shop.example/shopping"},
		{"shop.example/shopping", "/" + slow, "GET shop.example/shopping"},
	} {
		// These are slow enough to pass the first limit, and not to count as overlapping.
		routes := []*v1alpha1.Route{route(test.ours, 0), route(strings.Replace(test.theirs, "1000", "300", 1), 1)}
		routes[1].Namespace = "other"
		table, refusals := settle(Compile(routes[0]), Compile(routes[1]))
		if got := match(table, test.request); len(refusals) > 0 || got.Route == nil || got.Route.Route != routes[0] {
			t.Errorf("%s beside %s: got %+v, with the refusals %v", test.ours, test.theirs, got, refusals)
		}
	}
}

func TestSlowRouteKeepsItsRequestsFromALaterNamespace(t *testing.T) {
	for _, texts := range [][2]string{{"shop.example/" + slow, "/*"}, {"/" + slow, "shop.example/*"}} {
		first, later := route(texts[0], 0), route(texts[1], 1)
		later.Namespace = "other"
		table, _ := settle(Compile(first), Compile(later))
		got := match(table, "GET shop.example/xxxxxxxx")
		if got.Undecided == nil || got.Resume(t.Context()).Route.Route != first {
			t.Errorf("%s before %s: got %+v", texts[0], texts[1], got)
		}
	}
}
