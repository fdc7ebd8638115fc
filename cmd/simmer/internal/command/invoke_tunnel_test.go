package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
)

// proxyToRouter plays the API server and a router. Each call is answered with its Invocation and its target.
func (f *fixture) proxyToRouter() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != fmt.Sprintf(invokeProxy, "simmer-system")+"/"+namespace {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"kind": "Status", "code": 404, "reason": "NotFound", "message": "no such service"}`)
			return
		}
		pass := stored[v1alpha1.Invocation](f, invocation.Name(r.Header.Get(invocation.HeaderKey)))
		socket, err := websocket.Accept(w, r, nil)
		f.must(err)
		conn := websocket.NetConn(r.Context(), socket, websocket.MessageBinary)
		defer conn.Close()
		call, err := http.ReadRequest(bufio.NewReader(conn))
		f.must(err)
		body, _ := io.ReadAll(call.Body)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%v %s %s %s", pass.Spec, call.Method, call.RequestURI, body)
	}))
	f.Cleanup(server.Close)
	f.useServer(server.URL)
}

func TestInvokeGoesThroughTheAPIServerUnlessARouteAndARouterAreKnown(t *testing.T) {
	f := withRouter(t, echo,
		v1alpha1.RouteSpec{Path: "/inside", Internal: true},
		v1alpha1.RouteSpec{Path: "/hello"})
	f.proxyToRouter()
	f.run(0, "fn invoke hello").prints("GET 127.0.0.1/hello")
	f.run(0, "fn invoke hello --direct -q a=b -d hi").prints("{hello } POST /?a=b hi")

	f.must(f.store.Delete(t.Context(), stored[v1alpha1.Route](f, "r1")))
	f.must(f.store.Create(t.Context(), newRoute("canary", v1alpha1.RouteSpec{Path: "/any", Targets: []v1alpha1.RouteTarget{{Function: "hello"}, {Function: "other"}}})))
	f.run(0, "fn invoke hello --path /any").prints("{hello } GET /any")

	f.must(f.store.Create(t.Context(), newRoute("again", v1alpha1.RouteSpec{Path: "/again", Function: "hello"})))
	t.Setenv("SIMMER_ROUTER", "")
	f.run(0, "fn invoke hello").prints("{hello again} GET /again")
}

func TestInvokeSaysWhatKeepsItFromTheFunction(t *testing.T) {
	f := newFixture(t, newFunction("hello"))
	f.proxyToRouter()
	f.run(exitFailure, "fn invoke hello --simmer-namespace elsewhere").says("no such service", "not installed in namespace elsewhere")
	f.admit = func(client.Object, bool) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "invocations"}, "", errors.New("denied"))
	}
	f.run(exitFailure, "fn invoke hello").says("denied", "simmer-invoker")
}
