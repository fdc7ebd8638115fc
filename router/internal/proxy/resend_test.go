package proxy

import (
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

type upload struct{ body, wire string }

func uploads() map[string]upload {
	small, large := rand.Text(), strings.Repeat(rand.Text(), 10_000)
	return map[string]upload{
		"none":    {"", head("GET /")},
		"small":   {small, head("POST /", length(len(small))) + small},
		"large":   {large, head("POST /", length(len(large))) + large},
		"chunked": {small + large, head("POST /", chunked) + chunk(small) + chunk(large) + chunk("")},
	}
}

// start sends in the background, since nothing may read a large body yet.
func (r *rig) start(request string) *wire {
	caller := r.dial()
	go caller.send(request)
	return caller
}

func TestCallThatDidNotRunMovesWithItsBody(t *testing.T) {
	refuse := func(why string) func(*rig) *pod {
		return func(r *rig) *pod {
			return r.loader(func(w *wire) {
				if request := w.request(); request.Header.Get("Expect") == "" {
					_, _ = io.Copy(io.Discard, request.Body)
				}
				w.send(notRun(why))
			})
		}
	}
	for name, test := range map[string]struct {
		pod   func(*rig) *pod
		fault rpc.Fault
	}{
		"full":    {refuse(rpc.NotRunFull), rpc.Fault_FAULT_NONE},
		"retired": {refuse(rpc.NotRunRetired), rpc.Fault_FAULT_GONE},
		"refused connection": {func(r *rig) *pod {
			// The near end of a connection holds a port on which nothing listens.
			p := r.pod(noLoader, sayOK)
			p.Address = r.dial().socket.LocalAddr().String()
			return p
		}, rpc.Fault_FAULT_UNREACHABLE},
		"closed in the challenge": {func(r *rig) *pod {
			return r.rawPod(token, func(w *wire) { w.request() })
		}, rpc.Fault_FAULT_GONE},
		"silent in the challenge": {func(r *rig) *pod {
			return r.rawPod(token, func(w *wire) { w.rest() }).withTimeout(brief / 10)
		}, rpc.Fault_FAULT_STUCK},
	} {
		for size, upload := range uploads() {
			t.Run(name+"/"+size, func(t *testing.T) {
				r := newRig(t)
				first, second := test.pod(r), r.pod(token, echo)
				r.grant(first)
				r.grant(second)
				r.start(upload.wire).wantBody(upload.body)
				equal(t, "runs", second.calls.Load(), 1)
				r.wantFault(first, test.fault)
			})
		}
	}
}

func TestCallThatMayHaveRunIsNeverResent(t *testing.T) {
	for name, answer := range map[string]string{
		"nothing":            "",
		"half a head":        "HTTP/1.1 200 OK\r\nContent-",
		"not HTTP":           "hello\r\n\r\n",
		"a status below 100": "HTTP/1.1 099 Odd\r\n\r\n",
		"a huge head":        "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 300<<10) + "\r\n\r\n",
		"an unasked switch":  "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
	} {
		for size, upload := range uploads() {
			t.Run(name+"/"+size, func(t *testing.T) {
				r := newRig(t)
				// It is on a connection that has been used that net/http would resend a GET.
				first := r.loader(func(w *wire) {
					w.request()
					request := w.send(okResponse).request()
					w.send(proceed)
					_, _ = io.Copy(io.Discard, request.Body)
					w.send(answer)
				})
				second := r.pod(token, echo)
				r.grant(first)
				r.call("GET /").wantBody("ok")
				r.grant(second)
				r.start(upload.wire).wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
				equal(t, "connections", []int32{first.conns.Load(), second.conns.Load()}, []int32{1, 0})
			})
		}
	}
}

func TestFunctionCannotPassItsResponseOffAsARefusal(t *testing.T) {
	for _, token := range []string{token, noLoader} {
		r := newRig(t)
		p := r.pod(token, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(rpc.HeaderNotRun, rpc.NotRunRetired)
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		r.grant(p)
		response := r.call("GET /").response(http.StatusServiceUnavailable)
		equal(t, "platform error", response.Header.Get(api.HeaderError), "")
		equal(t, "runs", p.calls.Load(), 1)
		r.wantFault(p, rpc.Fault_FAULT_NONE)
	}
}

func TestRefusalAfterAdmissionIsNotResentAndKeepsTheTokenSecret(t *testing.T) {
	r := newRig(t)
	r.grant(r.loader(func(w *wire) {
		w.request()
		w.send(proceed + notRun(rpc.NotRunRetired)).rest()
	}))
	response := r.call("POST /", chunked).wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
	equal(t, "token", response.Header.Get(rpc.HeaderToken), "")
}

func TestImpostorSeesNeitherTokenNorRequest(t *testing.T) {
	for name, answer := range map[string]func(nonce string) string{
		"another function's loader": func(nonce string) string {
			return "HTTP/1.1 204 No Content\r\nX-Simmer-Proof: " + proof("another", nonce) + "\r\n\r\n"
		},
		"a replayed proof": func(string) string {
			return "HTTP/1.1 204 No Content\r\nX-Simmer-Proof: " + proof(token, "old") + "\r\n\r\n"
		},
		"any server": func(string) string { return okResponse },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			impostor := r.rawPod(token, func(w *wire) {
				challenge := w.request()
				equal(t, "fields in the challenge", len(challenge.Header), 1)
				equal(t, "sent after it", w.send(answer(challenge.Header.Get(rpc.HeaderChallenge))).rest(), "")
			})
			r.grant(impostor)
			r.grant(r.pod(token, echo))
			r.call("POST /", length(6)).send("secret").wantBody("secret")
			r.wantFault(impostor, rpc.Fault_FAULT_GONE)
		})
	}
}

func TestGoodbyeThatCrossesARequestMovesIt(t *testing.T) {
	for size, upload := range uploads() {
		t.Run(size, func(t *testing.T) {
			r := newRig(t)
			leaving := r.loader(func(w *wire) {
				w.request()
				// It exits with most of the request unread, which resets the connection.
				_, _ = w.send(okResponse).socket.Read(make([]byte, 1))
				w.send(notRun(rpc.NotRunRetired))
			})
			r.grant(leaving)
			r.call("GET /").wantBody("ok")
			r.grant(r.pod(token, echo))
			r.start(upload.wire).wantBody(upload.body)
			r.wantFault(leaving, rpc.Fault_FAULT_GONE)
		})
	}
}

func TestStaleConnectionIsNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(*wire){
		"closed":         (*wire).hangUp,
		"unasked answer": func(w *wire) { w.send("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			idle := make(chan *wire, 2)
			p := r.rawPod(noLoader, func(w *wire) {
				w.request()
				idle <- w.send(okResponse)
				equal(t, "sent on the stale connection", w.rest(), "")
			})
			r.grant(p)
			r.call("GET /").wantBody("ok")
			spoil(receive(t, idle))
			r.call("POST /").wantBody("ok")
			equal(t, "connections", p.conns.Load(), 2)
		})
	}
}

func TestOnlyALoadersConnectionIsUsedAfterLongIdleness(t *testing.T) {
	t.Parallel()
	withLoader, without := newRig(t), newRig(t)
	loader, foreign := withLoader.pod(token, sayOK), without.pod(noLoader, sayOK)
	withLoader.grant(loader)
	without.grant(foreign)
	for _, idleness := range []time.Duration{0, 1100 * time.Millisecond} {
		time.Sleep(idleness)
		withLoader.call("GET /").wantBody("ok")
		without.call("GET /").wantBody("ok")
	}
	equal(t, "connections", []int32{loader.conns.Load(), foreign.conns.Load()}, []int32{1, 2})
}

func TestCallThatEveryInstanceTurnsAwayGivesUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *settings) { s.QueueTimeout = brief })
	r.grant(r.loader(func(w *wire) {
		w.request()
		w.send(notRun(rpc.NotRunFull))
	}))
	r.call("GET /").wantFailure(http.StatusServiceUnavailable, api.ReasonAtCapacity)
}

func TestSingleUseInstanceGetsOneCall(t *testing.T) {
	r := newRig(t)
	p := r.pod(noLoader, sayOK)
	p.SingleUse = true
	r.grant(p)
	r.call("GET /").wantBody("ok")
	r.wantFault(p, rpc.Fault_FAULT_SPENT)
	equal(t, "slots", r.handler.Slots.Usage().Slots, 0)
}

func TestDroppedInstanceFinishesItsCallAndIsThenDisconnected(t *testing.T) {
	r := newRig(t)
	running, closed := make(chan *wire, 1), make(chan string, 1)
	p := r.loader(func(w *wire) {
		w.request()
		running <- w
		closed <- w.rest()
	})
	r.grant(p)
	caller := r.call("GET /")
	function := receive(t, running)
	r.handler.Slots.Drop(p.GetId(), rpc.Fault_FAULT_GONE)
	function.send(okResponse)
	caller.wantBody("ok")
	receive(t, closed)
}
