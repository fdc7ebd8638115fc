//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// It is not parallel, since other tests expect a 404 where no route matches.
func TestFallbackServesWhatHasNotMoved(t *testing.T) {
	h := harness.New(t)
	h.Create(h.NewPool("text", harness.Fission, 1))

	listener, err := net.Listen("tcp", net.JoinHostPort(h.Replica(harness.Router).Status.HostIP, "0"))
	h.Must(err)
	upstream := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			body, _ := io.ReadAll(r.Body) // The answer shows what is missing.
			fmt.Fprintln(w, r.Method, r.Host, r.RequestURI, string(body))
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			stream := websocket.NetConn(t.Context(), socket, websocket.MessageText)
			defer stream.Close()
			_, _ = io.Copy(stream, stream)
		}
	})}}
	upstream.Start()
	defer upstream.Close()
	h.Upgrade("router.fallbackURL=" + upstream.URL)
	// The Service may lead to one of the old routers for a moment longer.
	router := h.Routers()[0]
	call := func(method string) harness.Response {
		response, err := router.Do(h.Context(), harness.Request{Method: method, Host: h.Host(), Path: h.Path("cart") + "?a=%2F", Body: "item"})
		h.Must(err)
		return response
	}
	wantUpstream := func(method string) {
		t.Helper()
		if got, want := call(method).Body, fmt.Sprintln(method, h.Host(), h.Path("cart")+"?a=%2F", "item"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantUpstream(http.MethodGet)

	h.Function("cart", "text", harness.Files{"cart": "moved"})
	h.Route("cart", func(route *v1alpha1.Route) { route.Spec.Methods = []string{http.MethodGet} })
	if got := call(http.MethodGet); got.Body != "moved" {
		t.Errorf("a request with a route got %s", got)
	}
	wantUpstream(http.MethodPost)

	socket, _, err := websocket.Dial(t.Context(), router.URL(h.Path("chat")), &websocket.DialOptions{HTTPClient: harness.HTTP})
	h.Must(err)
	h.Must(socket.Write(t.Context(), websocket.MessageText, []byte("hello")))
	if _, got, err := socket.Read(t.Context()); err != nil || string(got) != "hello" {
		t.Errorf("the WebSocket echoed %q, %v", got, err)
	}
	h.Must(socket.Close(websocket.StatusNormalClosure, ""))

	upstream.Close()
	if got := call(http.MethodPost); got.Status != http.StatusBadGateway || got.Reason() != api.ReasonFallbackFailed {
		t.Errorf("with the upstream down, got %s", got)
	}
	if got := call(http.MethodGet); got.Body != "moved" {
		t.Errorf("with the upstream down, a request with a route got %s", got)
	}
}
