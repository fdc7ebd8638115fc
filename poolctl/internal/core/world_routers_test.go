package core

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/slots"
)

type backend struct{ *rpc.Instance }

func (backend) Close() {}

type simRouter struct {
	name, node string
	table      *slots.Table[backend]
	// cut keeps it from connecting.
	cut bool
	// denied says which pods refuse its connections, if any do.
	denied func(*simPod) bool
	// periodic is true when its periodic report is due.
	periodic bool

	// stream is the one that the router uses, and known the one that the leader does.
	stream, known      *int
	toLeader, toRouter mailbox
}

func (w *world) addRouter() *simRouter {
	r := &simRouter{name: w.name("router"), node: homeNode, table: slots.NewTable(slots.Config[backend]{
		QueueDepth: 1000,
		Open:       func(instance *rpc.Instance) backend { return backend{instance} },
		Now:        func() time.Time { return w.now },
	})}
	w.routers = append(w.routers, r)
	w.inform(func(c *Core) { c.SetRouter(r.name, r.node, true) })
	return r
}

func (w *world) connect(r *simRouter) {
	stream, snapshot := new(int), r.table.TakeSnapshot()
	r.stream = stream
	r.toLeader.post(func() {
		r.known = stream
		w.tell(func(c *Core) { c.RouterConnected(r.name, snapshot) })
	})
}

func (w *world) report(r *simRouter) {
	r.periodic = false
	select {
	case <-r.table.Urgent():
	default:
	}
	if report := r.table.TakeReport(); len(report) > 0 {
		r.toLeader.post(func() { w.tell(func(c *Core) { c.RouterReported(r.name, report) }) })
	}
}

func (w *world) send(action Send) {
	for _, r := range w.routers {
		if r.name == action.Router && r.stream != nil && r.known == r.stream {
			r.toRouter.post(func() {
				r.table.Apply(action.Update)
				for _, probe := range action.Update.GetProbes() {
					w.probe(r, probe)
				}
			})
		}
	}
}

func (r *simRouter) isDenied(p *simPod) bool { return r.denied != nil && r.denied(p) }

// probe takes no time, where a real one takes up to two seconds.
func (w *world) probe(r *simRouter, probe *rpc.Probe) {
	p := w.pod(types.UID(probe.GetInstanceId()))
	down := p != nil && (w.nodeOf(p).down || w.nodeOf(p).starved)
	if down && probe.GetNodeSilent() {
		for _, c := range w.calls {
			if c.running() && c.pod == p && c.router == r {
				c.refused = api.ReasonInstanceLost
				w.finish(c)
			}
		}
	}
	reached := p != nil && !r.isDenied(p) && (!down || !probe.GetNodeSilent())
	result := &rpc.ProbeResult{InstanceId: probe.GetInstanceId(), Reached: reached}
	r.toLeader.post(func() { w.tell(func(c *Core) { c.RouterProbed(r.name, result) }) })
}

func (r *simRouter) hangUp() {
	r.stream, r.toRouter = nil, nil
	r.table.Disconnect()
}

// breakStream loses the messages in transit, both ways.
func (w *world) breakStream(r *simRouter) {
	r.hangUp()
	r.toLeader = nil
	r.toLeader.post(func() { w.tell(func(c *Core) { c.RouterDisconnected(r.name) }) })
}

func (w *world) killRouter(r *simRouter) {
	w.killCalls(func(c *simCall) bool { return c.router == r })
	w.routers = slices.DeleteFunc(w.routers, func(other *simRouter) bool { return other == r })
	w.inform(func(c *Core) {
		c.RouterDisconnected(r.name)
		c.SetRouter(r.name, r.node, false)
	})
}

type simCall struct {
	function *simFunction
	status   Status // when it was made
	router   *simRouter
	socket   bool
	slot     *slots.Call[backend]
	// resting is a slot that turned it away, and is given up when time passes.
	resting *slots.Call[backend]

	pod     *simPod // once it runs
	refused api.Reason
	over    bool
}

func (c *simCall) waiting() bool { return c.pod == nil && !c.over }
func (c *simCall) running() bool { return c.pod != nil && !c.over }

func (c *simCall) connected() bool { return c.slot.Kind() == connectionSlot }

func (c *simCall) request(again bool) {
	if c.socket {
		c.slot = c.router.table.RequestConnection(slots.Caller{}, string(c.function.uid), again)
	} else {
		c.slot = c.router.table.Request(string(c.function.uid), again)
	}
}

func (w *world) call(f *simFunction, r *simRouter) *simCall {
	return w.begin(&simCall{function: f, status: f.status, router: r})
}

func (w *world) openSocket(f *simFunction, r *simRouter) *simCall {
	return w.begin(&simCall{function: f, status: f.status, router: r, socket: true})
}

func (w *world) begin(c *simCall) *simCall {
	c.request(false)
	w.calls = append(w.calls, c)
	w.startCalls()
	return c
}

// burst makes n calls, spread over the routers.
func (w *world) burst(f *simFunction, n int) []*simCall {
	calls := make([]*simCall, n)
	for i := range calls {
		calls[i] = w.call(f, w.routers[i%len(w.routers)])
	}
	return calls
}

// startCalls is the proxy: it sends each call that has got a slot.
func (w *world) startCalls() {
	for _, c := range w.calls {
		if !c.waiting() || c.resting != nil {
			continue
		}
		select {
		case <-c.slot.Decided():
		default:
			continue
		}
		if refusal, ok := errors.AsType[*slots.Refusal](c.refusal()); ok {
			c.refused, c.over = refusal.Reason, true
			continue
		}
		p := w.pod(types.UID(c.slot.Backend().GetId()))
		switch {
		case p != nil && c.router.isDenied(p):
			c.slot.Release(rpc.Fault_FAULT_UNREACHABLE)
		case p == nil || p.Terminating || p.state != rpc.FetcherStatus_SERVING,
			w.pool.Loader && p.claim.GetSingleUse() && p.served > 0:
			c.slot.Release(rpc.Fault_FAULT_GONE)
		case w.pool.Loader && !c.connected() && p.running-p.sockets == int(p.claim.GetConcurrency()):
			c.resting = c.slot
		default:
			w.admit(c, p)
			continue
		}
		c.request(true)
		w.startCalls()
		return
	}
}

func (w *world) admit(c *simCall, p *simPod) {
	f := c.function
	switch {
	case p.claim.GetFunctionUid() != string(f.uid):
		w.t.Fatalf("a call to %s reaches %s, which runs %s", f.uid, p.Name, p.claim.GetFunctionUid())
	case !c.connected() && p.running-p.sockets == int(p.claim.GetConcurrency()):
		w.t.Fatalf("%s gets a call beyond its concurrency of %d", p.Name, p.running)
	case p.claim.GetSingleUse() && p.served > 0:
		w.t.Fatalf("the single-use %s gets a second call", p.Name)
	case c.status.Generation == f.Generation && c.status.Serving == f.Latest.Name && p.claim.GetRevision() != f.Latest.Name:
		w.t.Fatalf("a call reaches %s on %s after status has named %s", p.claim.GetRevision(), p.Name, f.Latest.Name)
	}
	c.pod = p
	p.running++
	p.served++
	if c.connected() {
		p.sockets++
	}
}

// end finishes a call that runs, or gives up one that waits.
func (w *world) end(calls ...*simCall) {
	for _, c := range calls {
		if c.running() {
			c.slot.Answered()
		}
		w.finish(c)
	}
	w.startCalls()
}

func (w *world) finish(c *simCall) {
	if c.over {
		return
	}
	c.over = true
	fault := rpc.Fault_FAULT_NONE
	if c.pod != nil {
		c.pod.running--
		if c.connected() {
			c.pod.sockets--
		}
		c.pod.lastUsed = w.now
		if c.pod.claim.GetSingleUse() {
			fault = rpc.Fault_FAULT_SPENT
		} else if c.refused == api.ReasonInstanceLost {
			fault = rpc.Fault_FAULT_UNREACHABLE
		}
	}
	c.slot.Release(fault)
}

func (w *world) killCalls(victim func(*simCall) bool) {
	for _, c := range w.calls {
		if victim(c) {
			w.finish(c)
		}
	}
}

func count(calls []*simCall, is func(*simCall) bool) int {
	n := 0
	for _, c := range calls {
		if is(c) {
			n++
		}
	}
	return n
}

func (w *world) endRunning() {
	w.killCalls((*simCall).running)
	w.startCalls()
}
