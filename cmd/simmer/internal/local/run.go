//go:build unix

package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/watch"
	podsupervisor "simmer.dev/simmer/runtimes/supervisor"
)

const (
	loopback  = "127.0.0.1"
	namespace = "local"
)

// Supervise runs a pod's supervisor, and returns its exit status.
func Supervise(args []string) int { return podsupervisor.Main(args) }

// Run serves the function until ctx ends, and loads it again when its source
// changes. It leaves no process and no file behind.
func Run(ctx context.Context, config Config) (err error) {
	ctx, stop := shareTerminal(ctx, &config)
	defer stop()

	scratch, err := os.MkdirTemp("", "simmer")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	loader, err := installLoader(config, scratch)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(config.Port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use; choose another with --port, or --port 0 for any", config.Port)
	} else if err != nil {
		return err
	}
	s := &supervisor{
		Config: config, loader: loader, scratch: scratch,
		router: newRouter(ctx, config.Route), changes: watch.Changes(ctx, config.Source),
	}
	server := &http.Server{Handler: s.router, BaseContext: func(net.Listener) context.Context { return ctx }}
	if config.Route.Host == "" { // Otherwise the route itself refuses other names.
		server.Handler = OnlyAsLoopback(s.router)
	}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // It ends only when it is closed.

	s.logf("serving %s at http://%s%s with the %s runtime; Ctrl-C stops it",
		config.Name, listener.Addr(), config.Route.Path+config.Route.Prefix, config.Runtime)
	return s.run(ctx)
}

// A supervisor runs one instance after another.
type supervisor struct {
	Config
	loader  loader
	scratch string
	router  *router
	changes <-chan struct{}

	revision int
	// helloReceived is true once any loader has started.
	helloReceived bool
	warned        []string
}

// A failure is why the function did not load, as its callers are told.
type failure struct {
	reason  api.Reason
	message string
	// logged is true if the loader has printed it.
	logged bool
}

func (f *failure) Error() string { return f.message }

var (
	errChanged       = errors.New("the source has changed")
	errNeedsInstance = errors.New("calls are waiting")
	errGone          = errors.New("the instance is gone")
)

func (s *supervisor) run(ctx context.Context) error {
	for s.revision = 1; ; {
		err := s.runInstance(ctx)
		if failed, ok := errors.AsType[*failure](err); ok && ctx.Err() == nil {
			if !failed.logged {
				s.logf("cannot load %s: %s", s.Name, failed.message)
			}
			s.logf("the next save or call tries again")
			s.router.refuse(failed.reason, failed.message)
			err = errGone
		}
		if errors.Is(err, errGone) {
			// Loading only on demand keeps code that crashes at once from spinning.
			select {
			case <-ctx.Done():
			case <-s.changes:
				err = errChanged
			case <-s.router.needsInstance:
				err = errNeedsInstance
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how it is meant to end.
		case errors.Is(err, errChanged):
			s.revision++
		case !errors.Is(err, errNeedsInstance):
			return err
		}
	}
}

// runInstance returns why the instance ended, once it has. The next one starts
// only then, since it may need the same ports, such as a debugger's.
func (s *supervisor) runInstance(ctx context.Context) error {
	s.router.hold()
	dir, err := os.MkdirTemp(s.scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	load, err := s.place(ctx, dir)
	if err != nil {
		return err
	}
	in, err := s.loader.start(ctx, dir)
	if err != nil {
		return err
	}
	defer in.stop()
	defer s.router.hold()

	// These two change places once the function has loaded.
	loadDeadline, needsInstance := time.After(s.LoadTimeout), (<-chan struct{})(nil)
	awaited := "raise --load-timeout"
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.changes:
			return errChanged
		case <-needsInstance:
			return errNeedsInstance
		case <-loadDeadline:
			return &failure{reason: api.ReasonLoadTimeout, message: fmt.Sprintf("the function did not load within %v; %s", s.LoadTimeout, awaited)}
		case report, running := <-in.reports:
			switch {
			case !running:
				return s.explainExit(in.exit, needsInstance != nil)
			case report.Type == "hello":
				s.helloReceived = true
				in.control.Send(load)
			case report.Type == "waiting":
				awaited = report.Summary
			case report.Type == "loaded":
				s.router.grant(in.describe(load), s.Concurrency)
				loadDeadline, needsInstance = nil, s.router.needsInstance
			case report.Type == "failed":
				return &failure{reason: api.Reason(report.Reason), message: report.Summary, logged: true}
			case report.Type == "retired":
				return errGone
			}
		}
	}
}

func (s *supervisor) explainExit(exit error, loaded bool) error {
	switch {
	case loaded:
		s.logf("the runtime %v; the next save or call starts it again", exit)
		return errGone
	case s.helloReceived:
		return &failure{reason: api.ReasonRuntimeExited, message: fmt.Sprintf("the runtime %v while loading the function", exit)}
	default:
		return fmt.Errorf("%s did not start the %s loader: %w", slices.Concat(s.loader.Args, s.Supervisor)[0], s.Runtime, exit)
	}
}

func (s *supervisor) logf(format string, args ...any) {
	fmt.Fprintf(s.Stderr, "simmer: "+format+"\n", args...)
}
