package proxy

import (
	"net/http"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

func (r *rig) probe(p *pod, nodeSilent bool) (reached bool) {
	return r.prober.Probe(r.t.Context(), &rpc.Probe{InstanceId: p.GetId(), Address: p.GetAddress(), NodeSilent: nodeSilent}).GetReached()
}

func TestCallIsGivenUpOnlyWhenItsNodeAndItsRuntimeAreBothSilent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// Like a frozen node, it takes connections and bytes, and closes nothing.
	received, thawed := make(chan struct{}, 1), make(chan struct{})
	defer close(thawed)
	frozen := r.rawPod(noLoader, func(w *wire) {
		if _, err := w.socket.Read(make([]byte, 1)); err == nil {
			received <- struct{}{}
		}
		<-thawed
	})
	r.grant(frozen)
	call := r.call("GET /")
	receive(t, received)

	equal(t, "reached while its node answers", r.probe(frozen, false), true)
	equal(t, "running calls", r.handler.Slots.Usage().Running, 1)
	equal(t, "reached while its node is silent", r.probe(frozen, true), false)
	call.wantFailure(http.StatusBadGateway, api.ReasonInstanceLost)
	r.wantFault(frozen, rpc.Fault_FAULT_UNREACHABLE)
}

func TestProbeCallsNoFunctionAndSparesARuntimeThatAnswers(t *testing.T) {
	r := newRig(t)
	began, finish := make(chan struct{}), make(chan struct{})
	p := r.pod(noLoader, func(w http.ResponseWriter, request *http.Request) {
		close(began)
		<-finish
		sayOK(w, request)
	})
	r.grant(p)
	call := r.call("GET /")
	receive(t, began)
	equal(t, "reached", r.probe(p, true), true)

	// A runtime that is stopping has closed its port, and may yet finish its calls.
	stopping := &pod{Instance: &rpc.Instance{Id: p.GetId(), Address: r.dial().socket.LocalAddr().String()}}
	equal(t, "reached at a closed port", r.probe(stopping, true), false)
	close(finish)
	call.wantBody("ok")
	equal(t, "runs", p.calls.Load(), 1)
}
