package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// withRoomFor lets the one caller of a test hold about so many bytes.
func withRoomFor(bytes int64) func(*settings) { return func(s *settings) { s.memory = bytes * 3 / 2 } }

// oneCall is a little more than a plain call is charged.
const oneCall = 108 << 10

func TestCallsBeyondTheirShareAreRefused(t *testing.T) {
	for _, port := range []port{publicPort, deliveryPort} {
		r := newRig(t, withRoomFor(2*oneCall), func(s *settings) { s.port = port })
		first, second := r.call("GET /", toHello), r.call("GET /", toHello)
		r.awaitCalls(0, 2)
		r.call("GET /", toHello).wantFailure(http.StatusServiceUnavailable, api.ReasonOverBudget)
		r.grant(r.pod(token, sayOK))
		first.wantBody("ok")
		second.wantBody("ok")
		r.awaitNothingHeld()
		r.call("GET /", toHello).wantBody("ok")
	}
}

func manyFields(n int) (fields []string) {
	for i := range n {
		fields = append(fields, fmt.Sprintf("A%d: a", i))
	}
	return fields
}

func TestHeadersOfRequestsAndResponsesCount(t *testing.T) {
	r := newRig(t, withRoomFor(oneCall+64<<10))
	r.call("GET /", manyFields(500)...).wantFailure(http.StatusServiceUnavailable, api.ReasonOverBudget)
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n"
	responses := make(chan string, 1)
	r.grant(r.loader(func(w *wire) {
		w.request()
		w.send(<-responses).rest()
	}))
	for _, response := range []string{
		ok + strings.Join(manyFields(400), "\r\n") + "\r\n\r\nok",
		ok + strings.Join(manyFields(4000), "\r\n"), // It never ends.
		"HTTP/1.1 200 OK\r\n" + chunked + "\r\nTrailer: " + strings.ReplaceAll(strings.Join(manyFields(400), ","), ": a", "") + "\r\n\r\n",
	} {
		responses <- response
		r.call("GET /").wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
		r.awaitNothingHeld()
	}
	responses <- ok + strings.Join(manyFields(100), "\r\n") + "\r\n\r\nok"
	r.call("GET /").wantBody("ok")
}

func TestPathThatIsTooSlowToMatchReachesNoWiderRoute(t *testing.T) {
	r := newRig(t, func(s *settings) {
		s.routes = []v1alpha1.RouteSpec{{Function: "hello", Prefix: "/"}, {Function: "hello", Path: "/a/{a:x*(?:x?){1000}}", Auth: byKey}}
	})
	r.grant(r.pod(token, sayOK))
	r.call("GET /a/" + strings.Repeat("y", 30)).wantBody("ok")
	for _, start := range []string{"/a/", "//a/"} {
		r.call("GET "+start+strings.Repeat("x", 4000)).wantFailure(http.StatusForbidden, api.ReasonPathRefused)
	}
}
