package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// answering grants a loader that gives one answer, and then exits.
func (r *rig) answering(answer string) {
	r.grant(r.loader(func(w *wire) {
		w.request()
		w.send(answer)
	}))
}

func TestSequentialCallsShareOneConnection(t *testing.T) {
	r := newRig(t)
	p := r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/204", "/304":
			status, _ := strconv.Atoi(request.URL.Path[1:])
			w.WriteHeader(status)
		case "/stream":
			_ = http.NewResponseController(w).Flush()
			sayOK(w, request)
		case "/ok":
			sayOK(w, request)
		default:
			echo(w, request)
		}
	})
	r.grant(p)
	calls := []struct {
		request string
		status  int
		body    string
	}{
		{head("GET /ok"), 200, "ok"}, {head("HEAD /ok"), 200, ""}, {head("GET /204"), 204, ""}, {head("GET /304"), 304, ""},
		{head("GET /stream"), 200, "ok"}, {head("HEAD /stream"), 200, ""}, {head("GET /"), 200, ""},
		{head("POST /", length(0)), 200, ""}, {head("POST /", length(2)) + "hi", 200, "hi"},
		{head("POST /", chunked) + chunk("hi") + chunk(""), 200, "hi"},
	}
	caller := r.dial()
	for i := range 1000 {
		call := calls[i%len(calls)]
		method, _, _ := strings.Cut(call.request, " ")
		body, err := io.ReadAll(caller.send(call.request).responseTo(method, call.status).Body)
		if err != nil || string(body) != call.body {
			t.Fatalf("call %d, %q: got %q, %v", i, call.request, body, err)
		}
	}
	equal(t, "connections", p.conns.Load(), 1)
}

func TestResponsePassesThroughUntouched(t *testing.T) {
	r := newRig(t)
	r.answering("HTTP/1.1 500 Oops\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nDate: then\r\nContent-Encoding: odd\r\n" +
		"Connection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nContent-Length: 6\r\n\r\n<html>")
	response := r.call("GET /", "X-Request-Id: id").response(http.StatusInternalServerError)
	equal(t, "headers", response.Header, http.Header{
		"Set-Cookie": {"a=1", "b=2"}, "Date": {"then"}, "Content-Encoding": {"odd"}, "Content-Length": {"6"},
		api.HeaderRequestID: {"id"},
	})
	wantNext(t, response.Body, "<html>")
}

func TestContentTypeIsNotGuessed(t *testing.T) {
	r := newRig(t)
	r.answering("HTTP/1.0 200 OK\r\nContent-Length: 6\r\n\r\n<html>")
	equal(t, "Content-Type", r.call("GET /").wantBody("<html>").Header["Content-Type"], nil)
}

func TestResponseTrailersArrive(t *testing.T) {
	r := newRig(t)
	r.answering("HTTP/1.1 200 OK\r\nTrailer: Declared\r\n" + chunked + "\r\n\r\n" + chunk("ok") + "0\r\nDeclared: 1\r\nUndeclared: 2\r\n\r\n")
	equal(t, "trailers", r.call("GET /").wantBody("ok").Trailer, http.Header{"Declared": {"1"}, "Undeclared": {"2"}})
}

const earlyHints = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"

func TestInformationalResponsesArriveInOrder(t *testing.T) {
	r := newRig(t)
	r.grant(r.loader(func(w *wire) {
		request := w.request()
		w.send(proceed + earlyHints)
		wantNext(t, request.Body, "hi")
		w.send(okResponse).rest()
	}))
	caller := r.call("POST /", chunked, "Expect: 100-continue")
	caller.response(http.StatusContinue)
	equal(t, "hints", caller.response(http.StatusEarlyHints).Header, http.Header{"Link": {"</a.css>"}})
	final := caller.send(chunk("hi") + chunk("")).wantBody("ok").Header
	equal(t, "Link in the final response", final["Link"], nil)
	equal(t, "request IDs", len(final[api.HeaderRequestID]), 1)
}

func TestEndlessInformationalResponsesAreCutOff(t *testing.T) {
	r := newRig(t)
	r.answering(strings.Repeat(earlyHints, 100) + okResponse)
	caller := r.call("GET /")
	for range 9 {
		caller.response(http.StatusEarlyHints)
	}
	caller.wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
}

func TestHTTP10CallerGetsNeitherHintsNorChunks(t *testing.T) {
	r := newRig(t)
	r.answering(earlyHints + streamHead + chunk("a") + chunk("b") + chunk(""))
	equal(t, "encoding", r.dial().send("GET / HTTP/1.0\r\n\r\n").wantBody("ab").TransferEncoding, nil)
}

func TestHTTP10CallerCanKeepItsConnection(t *testing.T) {
	r := newRig(t)
	r.grant(r.pod(token, sayOK))
	caller := r.dial()
	for range 2 {
		caller.send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").wantBody("ok")
	}
}

func TestResponseThatIsCutShortNeverLooksWhole(t *testing.T) {
	for name, answer := range map[string]string{
		"no body":     "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
		"half a body": "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
		"a stream":    streamHead + chunk("half"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.answering(answer)
			if _, err := io.ReadAll(r.call("GET /").response(http.StatusOK).Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("error = %v, want an unexpected EOF", err)
			}
		})
	}
	t.Run("a stream to HTTP/1.0", func(t *testing.T) {
		r := newRig(t)
		r.answering(streamHead + chunk("half"))
		if _, err := io.ReadAll(r.dial().send("GET / HTTP/1.0\r\n\r\n")); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("error = %v, want a reset", err)
		}
	})
}

func TestStreamArrivesPieceByPieceAndOutlivesTheTimeouts(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *settings) { s.ClientTimeout = 2 * brief })
	running := make(chan *wire, 1)
	p := r.loader(func(w *wire) {
		w.request()
		running <- w.send(streamHead)
		w.rest()
	}).withTimeout(2 * brief)
	r.grant(p)
	events := r.call("GET /").response(http.StatusOK).Body
	function := receive(t, running)
	function.send(chunk("data: 1\n\n"))
	wantNext(t, events, "data: 1\n\n")
	time.Sleep(3 * brief)
	r.awaitCalls(1, 0)
	function.send(chunk("data: 2\n\n") + chunk(""))
	if rest, err := io.ReadAll(events); err != nil || string(rest) != "data: 2\n\n" {
		t.Errorf("the rest = %q, %v", rest, err)
	}
	r.wantFault(p, rpc.Fault_FAULT_NONE)
}

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	for _, token := range []string{token, noLoader} {
		r := newRig(t)
		r.grant(r.pod(token, func(w http.ResponseWriter, request *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for piece := make([]byte, 4); ; _ = control.Flush() {
				if _, err := io.ReadFull(request.Body, piece); err != nil {
					return
				}
				w.Write(piece)
			}
		}))
		caller := r.call("POST /", chunked).send(chunk("ping"))
		body := caller.response(http.StatusOK).Body
		wantNext(t, body, "ping")
		caller.send(chunk("pong"))
		wantNext(t, body, "pong")
		caller.send(chunk(""))
		if rest, err := io.ReadAll(body); err != nil || len(rest) > 0 {
			t.Errorf("the rest = %q, %v", rest, err)
		}
	}
}

func TestEarlyResponseArrivesAndEndsTheConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.loader(func(w *wire) {
		if w.request().URL.Path == "/admitted" {
			w.send(proceed)
		}
		w.send(okResponse).rest()
	})
	r.grant(p)
	// None of these callers ever sends the rest of its body.
	var callers []*wire
	for _, request := range []string{"POST /", "POST /admitted"} {
		for _, framing := range []string{chunked, length(100 << 10), length(100 << 20)} {
			caller := r.call(request, framing).send(chunk("start"))
			equal(t, "Connection: close", caller.wantBody("ok").Close, true)
			callers = append(callers, caller)
		}
	}
	for _, caller := range callers {
		equal(t, "after the response", caller.rest(), "")
	}
	equal(t, "connections", p.conns.Load(), 6)
}

func TestEarlyResponseIsNotFollowedByAReset(t *testing.T) {
	r := newRig(t)
	r.grant(r.loader(func(w *wire) {
		w.request()
		w.send(okResponse).rest()
	}))
	caller := r.call("POST /", length(1<<20), "Connection: close").send(strings.Repeat("x", 32<<10))
	caller.wantBody("ok")
	if _, err := io.ReadAll(caller); err != nil {
		t.Errorf("after the response: %v", err)
	}
}

func TestWebSocketCarriesMessagesAndHoldsItsSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *settings) { s.ClientTimeout = 2 * brief })
	ended := make(chan websocket.StatusCode, 1)
	p := r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		socket, err := websocket.Accept(w, request, nil)
		for err == nil {
			var message []byte
			_, message, err = socket.Read(t.Context())
			if err == nil {
				err = socket.Write(t.Context(), websocket.MessageText, message)
			}
		}
		ended <- websocket.CloseStatus(err)
	}).withTimeout(2 * brief)
	r.grant(p)
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, "ws://"+r.address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, silence := range []time.Duration{0, 3 * brief} {
		time.Sleep(silence)
		sendErr := socket.Write(ctx, websocket.MessageText, []byte("hi"))
		if _, got, err := socket.Read(ctx); string(got) != "hi" {
			t.Fatalf("echo = %q, %v", got, errors.Join(sendErr, err))
		}
	}
	r.awaitCalls(1, 0)
	if err := socket.Close(websocket.StatusGoingAway, ""); err != nil {
		t.Error(err)
	}
	equal(t, "close status", receive(t, ended), websocket.StatusGoingAway)
	r.wantFault(p, rpc.Fault_FAULT_NONE)
}

const switched = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

func (r *rig) upgrade() *wire { return r.call("GET /", "Connection: Upgrade", "Upgrade: websocket") }

func TestWebSocketOpensOnARouterThatIsShuttingDown(t *testing.T) {
	r := newRig(t)
	listener := listen(t)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Connection", "close")
		r.handler.ServeHTTP(w, request)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	r.address = listener.Addr().String()

	r.answering(switched + "first frame")
	caller := r.upgrade()
	equal(t, "Connection", caller.response(http.StatusSwitchingProtocols).Header["Connection"], []string{"Upgrade"})
	equal(t, "sent with the handshake", caller.rest(), "first frame")
}

func TestSwitchToAnotherProtocolIsRefused(t *testing.T) {
	r := newRig(t)
	r.answering(strings.Replace(switched, "websocket", "h2c", 1))
	r.upgrade().wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
}
