// Package loader drives a runtime container that runs one of Simmer's loaders.
// It installs the loader on the shared volume and commands it over a Unix
// socket, whose address it leaves there.
package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/instance"
	"simmer.dev/simmer/fetcher-sidecar/internal/source"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
)

// helloTimeout is how long a connection may keep the next one waiting.
const helloTimeout = 5 * time.Second

// A Runtime is an instance.Runtime that runs a loader.
type Runtime struct {
	volume   *os.Root
	listener net.Listener
	address  control.Address
	log      *slog.Logger

	loads chan control.Load
	// serving is the link of a loader that has its function, or nil.
	serving atomic.Pointer[link]
}

// Install puts the named loader on the volume and listens for it. The caller
// must close the Runtime.
func Install(ctx context.Context, volume *os.Root, name string, log *slog.Logger) (*Runtime, error) {
	runtime, ok := runtimes.Lookup(name)
	if !ok {
		return nil, fmt.Errorf("there is no loader named %q; use %s", name, prose.List(runtimes.Names(), "or"))
	}
	if err := install(ctx, volume, runtime); err != nil {
		return nil, fmt.Errorf("install the loader: %w", err)
	}
	listener, address, err := listen(volume)
	if err != nil {
		return nil, fmt.Errorf("listen for the loader: %w", err)
	}
	return &Runtime{volume: volume, listener: listener, address: address, log: log, loads: make(chan control.Load)}, nil
}

// Close stops listening.
func (r *Runtime) Close() error {
	return r.listener.Close()
}

// Run reports to in what the loader says, until ctx ends. It serves one
// connection at a time, so a second one cannot displace the loader's.
func (r *Runtime) Run(ctx context.Context, in *instance.Instance) error {
	defer context.AfterFunc(ctx, func() { r.Close() })()
	for {
		conn, err := r.listener.Accept()
		if err != nil {
			return fmt.Errorf("accept the loader: %w", err)
		}
		if err := r.serve(ctx, newLink(conn), in); !errors.Is(err, io.EOF) {
			r.log.Error("dropped a connection that broke the loader's protocol", "error", err)
		}
	}
}

func (r *Runtime) serve(ctx context.Context, l *link, in *instance.Instance) error {
	hangUp := func() { l.conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	defer close(l.closed)

	if err := r.address.Admit(l.conn); err != nil {
		return err
	}
	silence := time.AfterFunc(helloTimeout, hangUp)
	hello, err := l.Receive()
	silence.Stop()
	if err != nil {
		return err
	}
	if hello.Type != "hello" {
		return fmt.Errorf("the first message is %.40q, not hello", hello.Type)
	}
	defer in.Gone()
	defer r.serving.Store(nil)

	switch hello.State {
	case "spare":
		in.Ready()
		go r.forwardLoad(l)
	case "retired":
		in.Retired("before the fetcher started")
	default: // It is loading or serving, and the instance knows which is right.
		r.serving.Store(l)
		in.Resumed()
	}
	for {
		message, err := l.Receive()
		if err != nil {
			return err
		}
		r.relay(message, l, in)
	}
}

func (r *Runtime) forwardLoad(l *link) {
	select {
	case command := <-r.loads:
		l.Send(command)
	case <-l.closed:
	}
}

// relay passes on one message. It ignores types that it does not know.
func (r *Runtime) relay(message control.Report, l *link, in *instance.Instance) {
	switch message.Type {
	case "loaded":
		r.serving.Store(l)
		in.Loaded(message.Entry, message.Serial)
	case "waiting":
		in.Waiting(message.Summary)
	case "failed":
		in.Failed(loadFailure(message))
	case "retired":
		in.Retired(message.Cause)
	case "retire-answer":
		if message.Retired {
			in.Retired("idle") // Even if the asker has given up.
		}
		select {
		case asker := <-l.asker:
			asker <- message.Retired
		default:
		}
	}
}

// loadFailure allows only the reasons that are a loader's to give.
func loadFailure(message control.Report) *rpc.Failure {
	reason := api.Reason(message.Reason)
	if reason != api.ReasonSyntaxError && reason != api.ReasonHandlerNotFound && reason != api.ReasonModuleNotFound {
		reason = api.ReasonLoadFailed
	}
	return instance.Failure(reason, cmp.Or(message.Summary, "the function did not load; see the pod's log"), message.Detail)
}

// Place implements instance.Runtime.
func (r *Runtime) Place(ctx context.Context, req *rpc.ClaimRequest) *rpc.Failure {
	if req.GetSource() == nil && len(req.GetCommand()) > 0 {
		return nil
	}
	return source.PlaceFolder(ctx, r.volume, source.Name, req)
}

// Load implements instance.Runtime.
func (r *Runtime) Load(ctx context.Context, req *rpc.ClaimRequest) {
	claim := req.GetClaim()
	command := control.Load{
		Type:         "load",
		Handler:      req.GetHandler(),
		Interface:    req.GetInterface(),
		Command:      req.GetCommand(),
		Function:     claim.GetFunctionName(),
		Namespace:    claim.GetFunctionNamespace(),
		Revision:     claim.GetRevision(),
		Token:        claim.GetToken(),
		Concurrency:  max(claim.GetConcurrency(), 1),
		SingleUse:    claim.GetSingleUse(),
		TimeoutMs:    claim.GetTimeout().AsDuration().Milliseconds(),
		Env:          map[string]string{},
		Confidential: instance.HasSecrets(req.GetConfig()),
	}
	if req.GetSource() != nil {
		command.Dir = filepath.Join(r.volume.Name(), source.Name)
	}
	maps.Copy(command.Env, req.GetConfig().GetEnv())
	select {
	case r.loads <- command:
	case <-ctx.Done():
	}
}

// Retire implements instance.Runtime.
func (r *Runtime) Retire(ctx context.Context, idle time.Duration) (bool, error) {
	l := r.serving.Load()
	if l == nil {
		return false, nil
	}
	answer := make(chan bool, 1)
	for asker := l.asker; ; asker = nil { // Wait for a turn, then for the answer.
		select {
		case asker <- answer:
			l.Send(control.Retire{Type: "retire", IdleMs: idle.Milliseconds()})
		case retired := <-answer:
			return retired, nil
		case <-l.closed:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
