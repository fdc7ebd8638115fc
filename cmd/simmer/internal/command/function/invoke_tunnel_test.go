package function_test

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestInvokeGoesThroughTheAPIServerUnlessARouteAndARouterAreKnown(t *testing.T) {
	f := withRouter(t, echo,
		v1alpha1.RouteSpec{Path: "/inside", Internal: true},
		v1alpha1.RouteSpec{Path: "/hello"})
	f.ProxyToRouter()
	f.Run(0, "fn invoke hello").Prints("GET 127.0.0.1/hello")
	f.Run(0, "fn invoke hello --direct -q a=b -d hi").Prints("{hello } POST /?a=b hi")

	f.Must(f.Store.Delete(t.Context(), commandtest.Stored[v1alpha1.Route](f, "r1")))
	f.Must(f.Store.Create(t.Context(), commandtest.NewRoute("canary", v1alpha1.RouteSpec{Path: "/any", Targets: []v1alpha1.RouteTarget{{Function: "hello"}, {Function: "other"}}})))
	f.Run(0, "fn invoke hello --path /any").Prints("{hello } GET /any")

	f.Must(f.Store.Create(t.Context(), commandtest.NewRoute("again", v1alpha1.RouteSpec{Path: "/again", Function: "hello"})))
	t.Setenv("SIMMER_ROUTER", "")
	f.Run(0, "fn invoke hello").Prints("{hello again} GET /again")
}

func TestInvokeSaysWhatKeepsItFromTheFunction(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("hello"))
	f.ProxyToRouter()
	f.Run(clierr.ExitFailure, "fn invoke hello --simmer-namespace elsewhere").Says("no such service", "not installed in namespace elsewhere")
	f.Admit = func(client.Object, bool) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "invocations"}, "", errors.New("denied"))
	}
	f.Run(clierr.ExitFailure, "fn invoke hello").Says("denied", "simmer-invoker")
}
