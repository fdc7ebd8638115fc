package check

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	connection "simmer.dev/simmer/cmd/simmer/internal/cluster"
)

func TestAccessNamesTheValueThatWouldMendIt(t *testing.T) {
	answering := func(status int, body string) world {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
		t.Cleanup(server.Close)
		var w world
		w.Proxy = func(context.Context, connection.ProxiedPort) (*connection.Proxy, error) {
			address, err := url.Parse(server.URL)
			return &connection.Proxy{Client: server.Client(), URL: address}, err
		}
		return w
	}
	answering(http.StatusNotFound, "404 page not found").expect(t, "access")
	answering(http.StatusNotFound, `{"message": "no such Service", "details": {"kind": "services"}}`).expect(t, "access",
		"warning  : you cannot upload code: no such Service", "you cannot invoke functions: no such Service")
	answering(http.StatusServiceUnavailable, `{"message": "i/o timeout"}`).expect(t, "access", "store.port", "router.invokePort")

	var invoker world
	invoker.denies = func(action authorizationv1.ResourceAttributes) bool { return action.Resource == "functions" }
	invoker.Proxy = func(context.Context, connection.ProxiedPort) (*connection.Proxy, error) {
		return nil, connection.ErrNoProxyAccess
	}
	invoker.expect(t, "access", "you cannot invoke functions: you may not use the API server's proxy Ask an administrator to add you to proxyAccess.users")

	viewer := world{denies: func(authorizationv1.ResourceAttributes) bool { return true }}
	viewer.expect(t, "access", "skipped: you may create neither")
}
