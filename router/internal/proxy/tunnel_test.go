package proxy

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

func (r *rig) grantConnections(p *pod, slots int32) {
	r.handler.Slots.Apply(&rpc.Update{GrantsConnections: true, Functions: []*rpc.Allotment{{
		FunctionUid: "uid", Kind: rpc.SlotKind_SLOT_KIND_CONNECTION, Limit: 1000, Grants: []*rpc.Grant{{Instance: p.Instance, Slots: slots}},
	}}})
}

func acceptSocket(w *wire) {
	w.request()
	w.send(switched)
	_, _ = io.Copy(io.Discard, w)
}

func TestOpenWebSocketsHoldConnectionSlotsAlone(t *testing.T) {
	r := newRig(t)
	p := r.loader(acceptSocket)
	r.grant(p)
	r.grantConnections(p, 3)
	for range 3 {
		r.upgrade().response(http.StatusSwitchingProtocols)
	}
	usage := r.handler.Slots.Usage()
	equal(t, "connections and calls", [2]int{usage.Connections, usage.Running}, [2]int{3, 0})
}

func TestAHandshakeWaitsForItsOwnInstance(t *testing.T) {
	r := newRig(t)
	var attempts atomic.Int32
	first, second := r.loader(func(w *wire) {
		if attempts.Add(1) > 2 {
			acceptSocket(w)
			return
		}
		w.request()
		w.send(notRun("full"))
	}), r.loader(acceptSocket)
	r.grantConnections(first, 1)
	r.grantConnections(second, 1)
	r.upgrade().response(http.StatusSwitchingProtocols)
	equal(t, "connections to each instance", [2]int32{first.conns.Load(), second.conns.Load()}, [2]int32{3, 0})
}

func TestAnUpgradeHeaderIsNoWayAroundConcurrency(t *testing.T) {
	r := newRig(t, func(s *settings) { s.QueueTimeout = 100 * time.Millisecond })
	answer := make(chan struct{})
	p := r.pod("", func(w http.ResponseWriter, request *http.Request) {
		<-answer
		sayOK(w, request)
	})
	p.Concurrency = 1
	r.grantConnections(p, 10)
	running := r.upgrade()
	eventually(t, "the first request runs", func() bool { return p.calls.Load() == 1 })
	r.upgrade().wantFailure(http.StatusServiceUnavailable, api.ReasonAtCapacity)
	close(answer)
	running.response(http.StatusOK)
	equal(t, "calls", p.calls.Load(), 1)
}
