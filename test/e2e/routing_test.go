//go:build e2e

package e2e

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

const echoRequest = `
const { createHash } = require("node:crypto");
module.exports = async ({ request }) => {
  const hash = createHash("sha256");
  for await (const chunk of request) hash.update(chunk);
  return { status: Number(request.query.status ?? 200), body: {
    method: request.method, url: request.url, headers: request.headers, params: request.params,
    port: request.socket.remotePort, sha256: hash.digest("hex"),
  } };
};
module.exports.streamBody = true;
`

const unicodeName = `[\p{L}\p{N}_-]{1,255}`

type echoed struct {
	Method, URL, SHA256 string
	Headers, Params     map[string]string
	Port                int
}

func echo(t *testing.T, response harness.Response) echoed {
	t.Helper()
	var got echoed
	if err := json.Unmarshal([]byte(response.Body), &got); err != nil || response.Reason() != "" {
		t.Fatalf("got %s, want the function's answer", response)
	}
	return got
}

func TestRouting(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Node, 1)
	function := h.Function("echo", "pool", harness.Files{"echo.js": echoRequest})
	h.Function("unrouted", "pool", harness.Files{"echo.js": echoRequest})
	route := func(name string, spec v1alpha1.RouteSpec) *v1alpha1.Route {
		spec.Function, spec.Host = "echo", h.Host()
		return h.NewRoute(name, func(r *v1alpha1.Route) { r.Spec = spec })
	}
	for name, spec := range map[string]v1alpha1.RouteSpec{
		"exact":  {Path: "/exact", Methods: []string{"GET", "PUT"}},
		"params": {Path: "/users/{userId:[0-9]+}/posts/{slug}"},
		"name":   {Path: "/names/{name:" + unicodeName + "}"},
		"short":  {Prefix: "/api"},
		"long":   {Prefix: "/api/v2", KeepPrefix: true},
	} {
		r := route(name, spec)
		h.Create(r)
		h.AwaitReason(r, api.ReasonReady)
	}
	call := func(method, path string) harness.Response {
		return h.Call(harness.Request{Method: method, Host: h.Host(), Path: path})
	}

	t.Run("paths are rewritten as Fission does", func(t *testing.T) {
		for path, want := range map[string]string{
			"/exact?a=1&b=%2F;c":  "/?a=1&b=%2F;c",
			"/users/7/posts/a%20": "/",
			"/api":                "/",
			"/api/x/a%2Fb?q":      "/x/a%2Fb?q",
			"/api/v2/x":           "/api/v2/x",
			"/api/v22":            "/v22",
		} {
			if got := echo(t, call(http.MethodPut, path)); got.URL != want || got.Method != http.MethodPut {
				t.Errorf("PUT %s arrives as %s %s, want %s", path, got.Method, got.URL, want)
			}
		}
	})

	t.Run("an ordinary expression is served, and a costly one refused", func(t *testing.T) {
		if got := echo(t, call(http.MethodGet, "/names/Zo%C3%AB_%E6%9D%8E")).Params["name"]; got != "Zoë_李" {
			t.Errorf("the function got the name %q", got)
		}
		refused(t, call(http.MethodGet, "/names/"+strings.Repeat("x", 256)), http.StatusNotFound, api.ReasonRouteNotFound)
		try := func(segment string) error {
			var path strings.Builder
			for i := range 32 {
				fmt.Fprintf(&path, segment, i)
			}
			return h.Client.Create(t.Context(), route("many", v1alpha1.RouteSpec{Path: path.String()}), client.DryRunAll)
		}
		if err := try("/{p%[1]d:" + unicodeName + "}%[1]d"); err != nil {
			t.Errorf("32 names are refused: %v", err)
		}
		if err := try("/{p%d:.{1,1000}}"); err == nil || !strings.Contains(err.Error(), "too large") {
			t.Errorf("32,000 repetitions got %v, want them refused as too large", err)
		}
	})

	t.Run("what has no route is refused", func(t *testing.T) {
		for _, path := range []string{"/apis", "/exact/more", "/users/x/posts/a", "/unrouted", "/fission-function/" + h.Namespace + "/unrouted"} {
			refused(t, call(http.MethodGet, path), http.StatusNotFound, api.ReasonRouteNotFound)
		}
		refused(t, h.For(t).Call(harness.Request{Path: "/exact"}), http.StatusNotFound, api.ReasonRouteNotFound)
		refused(t, call(http.MethodPost, "/exact"), http.StatusMethodNotAllowed, api.ReasonMethodNotAllowed)
		for _, path := range []string{"/api/specialize", "/api//V2/%73pecialize/"} {
			refused(t, call(http.MethodPost, path), http.StatusForbidden, api.ReasonPathRefused)
		}
		refused(t, call(http.MethodPost, "/api/x/%2e%2e/specialize"), http.StatusBadRequest, api.ReasonBadRequest)
	})

	t.Run("the platform's headers cannot be forged", func(t *testing.T) {
		response := h.For(t).Call(harness.Request{Host: h.Host(), Path: "/users/7/posts/a%20b?x=1", Header: http.Header{
			"X-Fission-Params-Admin": {"1"}, "X-Fission-Function-Name": {"other"}, "X-Simmer-Token": {"guess"}, "X-Mine": {"kept"},
		}})
		got := echo(t, response)
		for name, want := range map[string]string{
			"x-fission-params-admin": "", "x-simmer-token": "", "x-mine": "kept",
			"x-fission-params-userid": "7", "x-fission-params-slug": "a b",
			"x-fission-function-name": "echo", "x-fission-function-namespace": h.Namespace,
			"x-fission-function-uid": string(function.UID), "x-fission-full-url": "/users/7/posts/a%20b?x=1",
			"x-forwarded-host": h.Host(), "x-fission-request-id": response.Header.Get(api.HeaderRequestID),
		} {
			if got.Headers[name] != want {
				t.Errorf("%s = %q, want %q", name, got.Headers[name], want)
			}
		}
		if diff := cmp.Diff(map[string]string{"userId": "7", "slug": "a b"}, got.Params); diff != "" {
			t.Errorf("params (-want +got):\n%s", diff)
		}
	})

	t.Run("a function's own errors pass through", func(t *testing.T) {
		for _, status := range []int{404, 500, 503} {
			response := call(http.MethodGet, fmt.Sprint("/exact?status=", status))
			echo(t, response)
			if response.Status != status {
				t.Errorf("got %s, want %d", response, status)
			}
		}
	})

	t.Run("a large body arrives whole", func(t *testing.T) {
		body := strings.Repeat("0123456789abcdef", 2<<20)
		got := echo(t, h.For(t).Call(harness.Request{Method: http.MethodPut, Host: h.Host(), Path: "/exact", Body: body}))
		if want := fmt.Sprintf("%x", sha256.Sum256([]byte(body))); got.SHA256 != want {
			t.Errorf("the function got a body with the checksum %s, want %s", got.SHA256, want)
		}
	})

	t.Run("limits are answered at once", func(t *testing.T) {
		h := h.For(t)
		refused(t, h.Call(harness.Request{Host: h.Host(), Path: "/exact", Header: http.Header{"X-Big": {strings.Repeat("x", 70<<10)}}}),
			http.StatusRequestHeaderFieldsTooLarge, api.ReasonHeadersTooLarge)
		head := h.Raw("PUT /exact HTTP/1.1\r\nHost: " + h.Host() + "\r\nContent-Length: 2000000000\r\n\r\n")
		refused(t, head, http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge)
	})

	t.Run("a caller that stalls is told so", func(t *testing.T) {
		stalled := h.For(t).Raw("PUT /exact HTTP/1.1\r\nHost: " + h.Host() + "\r\nContent-Length: 10\r\n\r\nhalf")
		refused(t, stalled, http.StatusRequestTimeout, api.ReasonClientTimeout)
	})

	t.Run("calls in sequence share a connection", func(t *testing.T) {
		router, ports := h.Routers()[0], map[int]bool{}
		for range 1000 {
			response, err := router.Do(t.Context(), harness.Request{Host: h.Host(), Path: "/exact"})
			h.For(t).Must(err)
			ports[echo(t, response).Port] = true
		}
		if len(ports) > 2 {
			t.Errorf("1,000 calls used %d connections", len(ports))
		}
	})

	t.Run("the pod takes no call and no command but the platform's", func(t *testing.T) {
		pod := h.For(t).AwaitInstances("echo", 1)[0]
		for _, port := range []int{8888, 7841} {
			response, err := harness.At(pod, port).Do(t.Context(), harness.Request{Method: http.MethodPost, Path: "/v2/specialize"})
			if err == nil && response.Status != http.StatusForbidden {
				t.Errorf("port %d answers %s", port, response)
			}
		}
	})

	t.Run("a conflict shows in status, and routes change live", func(t *testing.T) {
		h := h.For(t)
		rival := route("a-rival", v1alpha1.RouteSpec{Path: "/exact", Methods: []string{"PUT", "POST"}})
		h.Create(rival)
		if ready := h.AwaitReason(rival, api.ReasonRouteConflict); !strings.Contains(ready.Message, `"exact"`) {
			t.Errorf("the message %q does not name the other route", ready.Message)
		}
		refused(t, call(http.MethodPost, "/exact"), http.StatusMethodNotAllowed, api.ReasonMethodNotAllowed)
		h.Delete(route("exact", v1alpha1.RouteSpec{}))
		h.AwaitReason(rival, api.ReasonReady)
		echo(t, call(http.MethodPost, "/exact"))

		h.Update(rival, func() { rival.Spec.Function = "missing" })
		h.AwaitReason(rival, api.ReasonFunctionNotFound)
		refused(t, call(http.MethodPost, "/exact"), http.StatusNotFound, api.ReasonFunctionNotFound)
	})
}

// The stream's next event is written only when another call asks for it, so a
// router that buffered would wait for ever.
const eventsOnRequest = `
import queue
events, left = queue.Queue(), []

def stream():
    try:
        yield "data: first\n\n"
        while True:
            try:
                yield f"data: {events.get(timeout=0.2)}\n\n"
            except queue.Empty:
                yield ":\n\n"
    finally:
        left.append(True)

def main(context):
    if "say" in context.query:
        events.put(context.query["say"])
        return {"left": len(left)}
    return stream(), {"Content-Type": "text/event-stream"}
`

func TestStreamsFlowAtOnceAndOutliveTimeouts(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Python, 2)
	limits := []change{timeout(2 * time.Second), idleFor(2 * time.Second)}
	routed(h, "events", harness.Files{"main.py": eventsOnRequest}, limits...)
	routed(h, "socket", harness.Files{"main.py": "def main(ws, clients):\n    while True:\n        ws.send('got ' + ws.receive())\n"}, limits...)
	routed(h, "clock", harness.Files{"main.py": "from socket import gethostname\ndef main():\n    return gethostname()\n"}, limits...)

	socket, _, err := websocket.Dial(t.Context(), h.Service().URL(h.Path("socket")), &websocket.DialOptions{HTTPClient: harness.HTTP})
	h.Must(err)
	defer socket.CloseNow() //nolint:errcheck // The test has ended.
	stream, err := harness.HTTP.Get(h.Service().URL(h.Path("events")))
	h.Must(err)
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	expectEvent := func(want string) {
		t.Helper()
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "data: ") { //nolint:revive // It skips heartbeats.
		}
		if lines.Text() != "data: "+want {
			t.Fatalf("got %q (%v), want the event %q", lines.Text(), lines.Err(), want)
		}
	}
	expectEvent("first")

	// Once a function that was called later has been reaped, both timeouts have passed.
	awaitGone(h, h.Get(h.Path("clock")))

	h.Get(h.Path("events") + "?say=second")
	expectEvent("second")
	h.Must(socket.Write(t.Context(), websocket.MessageText, []byte("hello")))
	if _, got, err := socket.Read(t.Context()); string(got) != "got hello" {
		t.Fatalf("the WebSocket gave %q (%v)", got, err)
	}

	stream.Body.Close()
	h.Eventually("the function hears that its caller left", func() error {
		if got := h.Get(h.Path("events") + "?say=anyone"); !strings.Contains(got, "1") {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
	h.Must(socket.Close(websocket.StatusNormalClosure, ""))
	h.AwaitInstances("events", 0)
	h.AwaitInstances("socket", 0)
}
