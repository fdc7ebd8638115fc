package status

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
)

// A routeFixture runs a leader's controller for one Route.
type routeFixture struct {
	*Routes
	t     *testing.T
	route *v1alpha1.Route
}

func withRoute(t *testing.T, test func(*routeFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &routeFixture{t: t, route: &v1alpha1.Route{ObjectMeta: hello, Spec: v1alpha1.RouteSpec{Path: "/"}}}
		f.Routes = &Routes{Client: cluster(t, f.route)}
		f.lead()
		test(f)
	})
}

// lead starts a new leader. Only what has been queued is reconciled, so a lost wake-up shows.
func (f *routeFixture) lead() {
	w := &Routes{Client: f.Client, Events: events.NewFakeRecorder(100)}
	f.Routes = w
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	f.t.Cleanup(queue.ShutDown)
	must(f.t, w.requeue.Start(f.t.Context(), queue))
	go func() {
		for queued, ended := queue.Get(); !ended; queued, ended = queue.Get() {
			result, err := w.Reconcile(f.t.Context(), queued)
			if err != nil {
				f.t.Error(err)
			}
			if result.RequeueAfter > 0 {
				queue.AddAfter(queued, result.RequeueAfter)
			}
			queue.Done(queued)
		}
	}()
}

func (f *routeFixture) say(router string, reason api.Reason) {
	f.Reported(router, []*rpc.RouteVerdict{{
		Namespace: hello.Namespace, Name: hello.Name, Uid: string(hello.UID), Generation: hello.Generation, Reason: string(reason), Message: "why",
	}})
	synctest.Wait()
}

func (f *routeFixture) after(wait time.Duration, want string) {
	f.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	must(f.t, f.Client.Get(f.t.Context(), request.NamespacedName, f.route))
	if got := summary(f.route.Status.Conditions, v1alpha1.ConditionReady); got != want {
		f.t.Fatalf("Ready is %q, want %q", got, want)
	}
}

func TestRouteIsNotReadyWhileRoutersDisagree(t *testing.T) {
	withRoute(t, func(f *routeFixture) {
		f.say("a", api.ReasonReady)
		f.say("b", api.ReasonUpdating)
		f.say("c", api.ReasonIssuerUnavailable)
		f.after(disagreementGrace-time.Millisecond, "True Ready")
		f.after(time.Millisecond, "False IssuerUnavailable")
		if got := meta.FindStatusCondition(f.route.Status.Conditions, v1alpha1.ConditionReady).Message; got != "on some routers: why" {
			t.Errorf("the message is %q", got)
		}

		// One router's word does not cost the route its address.
		f.say("c", api.ReasonRouteConflict)
		f.after(0, "False RouteConflict")
		if f.route.Status.Tenure == nil {
			t.Error("the route has lost its tenure")
		}
		f.Forget("c")
		f.after(0, "False Updating")
		f.say("b", api.ReasonReady)
		f.after(0, "True Ready")
	})
}

func TestRouteIsNotReadyWhileARouterLacksIt(t *testing.T) {
	withRoute(t, func(f *routeFixture) {
		f.say("a", api.ReasonReady)
		f.Reported("b", nil)
		f.after(disagreementGrace, "False Updating")
	})
}

func TestRollingRestartDoesNotMakeARouteFlap(t *testing.T) {
	withRoute(t, func(f *routeFixture) {
		old := []string{"a", "b", "c"}
		for _, router := range old {
			f.say(router, api.ReasonReady)
		}
		f.after(0, "True Ready")
		version := f.route.ResourceVersion
		for _, router := range old {
			f.say("new-"+router, api.ReasonUpdating)
			f.after(disagreementGrace/2, "True Ready")
			f.say("new-"+router, api.ReasonReady)
			f.Forget(router)
		}
		f.after(2*disagreementGrace, "True Ready")
		if f.route.ResourceVersion != version {
			t.Error("status was written")
		}
	})
}

func TestNewLeaderDoesNotTakeTheFirstRouterForAll(t *testing.T) {
	withRoute(t, func(f *routeFixture) {
		f.say("b", api.ReasonIssuerUnavailable)
		f.lead()
		f.say("a", api.ReasonReady)
		f.after(connectTime/2, "False IssuerUnavailable")
		f.say("b", api.ReasonIssuerUnavailable)
		f.after(2*disagreementGrace, "False IssuerUnavailable")
	})
}
