package upstream

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/knock"
)

const probeTimeout = 2 * time.Second

// A Prober tells poolctl which instances this router can reach. It knows the connections
// of the instances that it opens, so that it can end the calls on a lost node.
type Prober struct {
	mu    sync.Mutex
	conns map[string]map[*conn]bool // by instance ID
}

// NewProber returns a prober that knows no instance.
func NewProber() *Prober { return &Prober{conns: map[string]map[*conn]bool{}} }

// Open is like the function Open.
func (p *Prober) Open(instance *rpc.Instance) *Instance {
	in := Open(instance)
	in.prober = p
	return in
}

// Probe carries out a probe. It returns nil if the outcome says nothing of the instance.
func (p *Prober) Probe(ctx context.Context, probe *rpc.Probe) *rpc.ProbeResult {
	err := reach(ctx, probe)
	if err != nil && (ctx.Err() != nil || faultOf(err) == rpc.Fault_FAULT_NONE) {
		return nil
	}
	// A runtime that is stopping refuses connections, and may yet finish its calls.
	if err != nil && probe.GetNodeSilent() && !errors.Is(err, syscall.ECONNREFUSED) {
		p.abandon(probe.GetInstanceId())
	}
	return &rpc.ProbeResult{InstanceId: probe.GetInstanceId(), Reached: err == nil}
}

// reach sends no request. It asks more than a connection only of a silent node, since a runtime may be busy.
func reach(ctx context.Context, probe *rpc.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if probe.GetNodeSilent() {
		return knock.At(ctx, probe.GetAddress())
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", probe.GetAddress())
	if err == nil {
		_ = conn.Close() // Nothing was sent on it.
	}
	return err
}

func (p *Prober) abandon(id string) {
	p.mu.Lock()
	conns := slices.Collect(maps.Keys(p.conns[id]))
	p.mu.Unlock()
	for _, c := range conns {
		c.abandoned.Store(true)
		_ = c.socket.Close() // Its owner finds it broken, and closes it again.
	}
}

func (p *Prober) track(id string, c *conn) (untrack func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[id] == nil {
		p.conns[id] = map[*conn]bool{}
	}
	p.conns[id][c] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns[id], c)
		if len(p.conns[id]) == 0 {
			delete(p.conns, id)
		}
	}
}
