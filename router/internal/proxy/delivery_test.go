package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
)

func onDeliveryPort(s *settings) { s.port, s.routes = deliveryPort, nil }

const toHello = rpc.HeaderFunction + ": team/hello"

func TestOnlyADeliveryCarriesATriggersHeaders(t *testing.T) {
	fields := []string{toHello, "Ce-Type: tick", "X_Simmer_Attempt: 1", "X-Kubernetes-Event-Type: ADDED", "X-Fission-Timer-Name: a", "X-Simmer-Trigger: a"}
	for port, want := range map[port]bool{publicPort: false, deliveryPort: true} {
		r := newRig(t, func(s *settings) { s.port = port })
		seen := r.spy(token)
		r.call("PUT /a%2Fb?c", append(fields, "X-Simmer-Token: guess", "X-Simmer-Challenge: nonce")...).wantBody("ok")
		request := receive(t, seen)
		equal(t, "request", request.Method+" "+request.RequestURI, "PUT /a%2Fb?c")
		for _, name := range []string{"X_Simmer_Attempt", "X-Kubernetes-Event-Type", "X-Fission-Timer-Name", api.HeaderTrigger} {
			equal(t, "has "+name, request.Header.Get(name) != "", want)
		}
		equal(t, "a CloudEvent's type, which anyone may send", request.Header.Get("Ce-Type"), "tick")
		equal(t, "tokens", request.Header["X-Simmer-Token"], []string{token})
		equal(t, rpc.HeaderFunction, request.Header[rpc.HeaderFunction], nil)
	}
}

func TestBadDeliveriesAreRefused(t *testing.T) {
	r := newRig(t, onDeliveryPort)
	r.call("POST /").wantFailure(http.StatusBadRequest, api.ReasonBadRequest)
	r.call("POST /", rpc.HeaderFunction+": team/missing").wantFailure(http.StatusNotFound, api.ReasonFunctionNotFound)
	r.call("POST /v2/specialize", toHello).wantFailure(http.StatusForbidden, api.ReasonPathRefused)
}

type broker struct {
	stored chan *AsyncCall
	err    error
}

func (broker) MaxBodyBytes() int64 { return 8 }

func (b broker) Store(_ context.Context, call *AsyncCall) (string, error) {
	if b.err == nil {
		b.stored <- call
	}
	return "id-1", b.err
}

const preferAsync = "Prefer: wait=1, Respond-Async"

func TestStoredCallIsDeliveredAsADirectOneWouldBe(t *testing.T) {
	b := broker{stored: make(chan *AsyncCall, 1)}
	front := newRig(t, withRoutes, func(s *settings) { s.async = b })
	response := front.call("POST /users/7?q", preferAsync, chunked).send(chunk("abc") + chunk("")).response(http.StatusAccepted)
	body, _ := io.ReadAll(response.Body)
	equal(t, "answer", []string{string(body), response.Header.Get("Preference-Applied")}, []string{`{"id":"id-1"}` + "\n", "respond-async"})

	call := receive(t, b.stored)
	equal(t, "body", string(call.Body), "abc")
	fields := []string{rpc.HeaderFunction + ": " + call.Function.String()}
	for name := range call.Header {
		fields = append(fields, name+": "+call.Header.Get(name))
	}
	back := newRig(t, onDeliveryPort)
	seen := back.spy(token)
	back.call(call.Method+" "+call.Target, fields...).wantBody("ok")
	header := receive(t, seen).Header
	equal(t, "parameters", header["X-Simmer-Params"], []string{"userID=7"})
	equal(t, "URL", header.Get("X-Fission-Full-Url"), "/users/7?q")
	equal(t, "request ID", header.Get(api.HeaderRequestID), response.Header.Get(api.HeaderRequestID))
}

func TestCallThatIsNotStoredIsNotAccepted(t *testing.T) {
	newRig(t).call("POST /", preferAsync).wantFailure(http.StatusNotImplemented, api.ReasonAsyncNotConfigured)
	with := func(err error) *rig { return newRig(t, func(s *settings) { s.async = broker{err: err} }) }
	with(errors.New("down")).call("POST /", preferAsync).wantFailure(http.StatusServiceUnavailable, api.ReasonAsyncUnavailable)
	full := with(&slots.Refusal{Reason: api.ReasonQueueFull, Message: "full"})
	full.call("POST /", preferAsync).wantFailure(http.StatusServiceUnavailable, api.ReasonQueueFull)
	full.call("POST /", preferAsync, length(9)).wantFailure(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge)
	full.call("POST /", preferAsync, chunked).send(chunk("123456789")).wantFailure(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge)
}
