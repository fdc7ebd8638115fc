// Package fission drives a runtime container whose image speaks Fission's
// protocol. Such a runtime loads a function when it is asked to "specialize",
// on the port that serves calls, and reports nothing else: whether it is alive
// or busy is seen from outside.
package fission

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/fetcher-sidecar/internal/source"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	// startInterval is how often a runtime that is not up yet is tried.
	startInterval = 25 * time.Millisecond
	// watchInterval is how often a runtime that is up is checked.
	watchInterval = 500 * time.Millisecond
	// dialTimeout is far more than loopback takes, unless the backlog is full.
	dialTimeout = 250 * time.Millisecond
)

// Config describes the runtime container.
type Config struct {
	Port int
	// Protocol is api.ProtocolV1, or anything else for version 2.
	Protocol string
	// CallbackAddress is where the runtime announces WebSockets.
	CallbackAddress string
}

// A Runtime is an instance.Runtime that speaks Fission's protocol.
type Runtime struct {
	volume          *os.Root
	address         netip.AddrPort
	v1              bool
	callbackAddress string
	log             *slog.Logger

	loads chan load
}

type load struct {
	ctx context.Context
	req *rpc.ClaimRequest
}

// New returns the Runtime that cfg describes.
func New(volume *os.Root, cfg Config, log *slog.Logger) *Runtime {
	return &Runtime{
		volume:          volume,
		address:         netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(cfg.Port)),
		v1:              cfg.Protocol == api.ProtocolV1,
		callbackAddress: cfg.CallbackAddress,
		log:             log,
		loads:           make(chan load),
	}
}

// Run loads the function, unless an earlier run of the fetcher was given it, and
// reports to in what becomes of the runtime. It returns when that has exited or
// failed to load, or ctx ends.
func (r *Runtime) Run(ctx context.Context, in *instance.Instance, resume bool) {
	if resume && !r.listening(ctx) {
		in.Gone()
		return
	}
	if !resume && !r.loadOnce(ctx, in) {
		return
	}
	defer r.answerCallbacks()()
	if resume {
		in.Resumed()
	} else {
		in.Loaded("", false)
	}
	r.watch(ctx, nil)
	in.Gone()
}

// loadOnce follows a spare runtime through its restarts until it is handed a
// function, and reports whether it took it.
func (r *Runtime) loadOnce(ctx context.Context, in *instance.Instance) bool {
	for {
		probe, up := r.awaitStart(ctx)
		if !up {
			return false
		}
		in.Ready()
		l, claimed := r.watch(ctx, r.loads)
		if !claimed {
			in.Gone()
			continue
		}
		failure := r.specialize(l.ctx, l.req, probe)
		if failure != nil && l.ctx.Err() == nil {
			in.Failed(failure)
		}
		return failure == nil
	}
}

// awaitStart waits until the runtime accepts a connection, and returns what it
// makes of a probe request. It returns false when ctx ends.
func (r *Runtime) awaitStart(ctx context.Context) (answer, bool) {
	for {
		if conn, err := r.dial(ctx); err == nil {
			return r.sendProbe(ctx, conn), true
		}
		if !pause.For(ctx, startInterval) {
			return answer{}, false
		}
	}
}

// watch returns the next load, or false when the runtime stops listening or ctx ends.
func (r *Runtime) watch(ctx context.Context, loads <-chan load) (load, bool) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case l := <-loads:
			return l, true
		case <-ctx.Done():
			return load{}, false
		case <-ticker.C:
			if !r.listening(ctx) {
				return load{}, false
			}
		}
	}
}

// listening asks the kernel first, because connections would pile up in the
// backlog of a runtime that is busy, and crowd out calls. Not every kernel has
// sock_diag, and the tables can skip a socket while they change, so only a
// refusal proves the runtime gone.
func (r *Runtime) listening(ctx context.Context) bool {
	if hasListener(r.address) {
		return true
	}
	listed, err := anySocket(socketTables, r.isListener)
	return err == nil && listed || r.acceptsOrStalls(ctx)
}

func (r *Runtime) acceptsOrStalls(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := r.dial(ctx)
	if err == nil {
		conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}

func (r *Runtime) isListener(s socket) bool {
	return s.state == stateListen && s.local.Port() == r.address.Port()
}

func (r *Runtime) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", r.address.String())
}

// answerCallbacks acknowledges the WebSocket events without which Fission's
// Python and Node runtimes fail the connection; routers already count open
// streams. It takes the port only now, after everything else in the pod has had
// the chance to.
func (r *Runtime) answerCallbacks() (stop func()) {
	l, err := net.Listen("tcp", r.callbackAddress)
	if err != nil {
		r.log.Warn("cannot answer the runtime's WebSocket events", "error", err)
		return func() {}
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/wsevent/start" && req.URL.Path != "/wsevent/end" {
			http.NotFound(w, req)
		}
	})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			r.log.Warn("stopped answering the runtime's WebSocket events", "error", err)
		}
	}()
	return func() {
		server.Close()
		<-done
	}
}

// codeName is where the runtime looks for code on the shared volume.
func (r *Runtime) codeName() string {
	if r.v1 {
		return "user"
	}
	return source.Name
}

// Place implements instance.Runtime.
func (r *Runtime) Place(ctx context.Context, req *rpc.ClaimRequest) *rpc.Failure {
	if failure := source.PlaceForFission(ctx, r.volume, r.codeName(), req); failure != nil {
		return failure
	}
	if err := r.unwrapLoneFile(req.GetHandler()); err != nil {
		return instance.Failure(api.ReasonLoadFailed, "the source could not be moved into place on the pod's volume", err.Error())
	}
	return nil
}

// Load implements instance.Runtime.
func (r *Runtime) Load(ctx context.Context, req *rpc.ClaimRequest) {
	select {
	case r.loads <- load{ctx, req}:
	case <-ctx.Done():
	}
}

// Retire implements instance.Runtime. The runtime cannot say whether it is idle,
// so poolctl's word is taken for it.
func (r *Runtime) Retire(context.Context, time.Duration) (bool, error) {
	return true, nil
}
