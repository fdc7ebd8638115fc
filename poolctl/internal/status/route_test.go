package status

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/events"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
)

func TestTenureLastsWhileARouteHoldsOneAddress(t *testing.T) {
	route := &v1alpha1.Route{ObjectMeta: hello}
	w := &Routes{Client: cluster(t, route), Events: events.NewFakeRecorder(100)}
	after := func(spec v1alpha1.RouteSpec, verdict api.Reason) *v1alpha1.RouteTenure {
		t.Helper()
		route.Spec = spec
		must(t, w.Client.Update(t.Context(), route))
		w.Reported("a", []*rpc.RouteVerdict{{Namespace: "team", Name: "hello", Uid: "uid", Generation: route.Generation, Reason: string(verdict)}})
		w.verdicts.firstReport = time.Time{}
		_, err := w.Reconcile(t.Context(), request)
		must(t, err)
		must(t, w.Client.Get(t.Context(), request.NamespacedName, route))
		return route.Status.Tenure.DeepCopy()
	}

	first := after(v1alpha1.RouteSpec{Host: "Shop.example", Prefix: "/a/"}, api.ReasonFunctionNotFound)
	if first == nil || first.Address != "shop.example/a/*" {
		t.Fatalf("got %+v", first)
	}
	if got := after(v1alpha1.RouteSpec{Host: "shop.example", Prefix: "/a", Function: "other"}, api.ReasonReady); !got.Since.Equal(&first.Since) {
		t.Errorf("another function changed %+v to %+v", first, got)
	}
	if got := after(v1alpha1.RouteSpec{Path: "/b"}, api.ReasonReady); got.Address != "/b" || got.Since.Before(&first.Since) {
		t.Errorf("another address changed %+v to %+v", first, got)
	}
	if got := after(v1alpha1.RouteSpec{Path: "/b"}, api.ReasonRouteConflict); got != nil {
		t.Errorf("a route that is refused has %+v", got)
	}
}
