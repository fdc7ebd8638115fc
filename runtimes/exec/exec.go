// Package exec is the loader that runs any executable as a function:
// once for each call, or once as a server. docs/internals/loader-protocol.md is its
// contract with the fetcher and the router, and docs/reference/runtimes.md that with the
// function.
//
// It is copied into every pod of its pools, so it links little. That is why it
// spells out the protocol's names, which internal/rpc would bring along with gRPC.
package exec

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/exec/exechandler"
	"simmer.dev/simmer/runtimes/exec/program"
)

// responseGrace is how long calls get to pass on what a server wrote before it exited.
const responseGrace = time.Second

// Main runs the loader with the given arguments, and returns its exit status.
func Main(args []string) int {
	flags := flag.NewFlagSet("simmer-exec", flag.ExitOnError)
	host := flags.String("host", "", "address on which to serve calls, if not all")
	port := flags.Int("port", 8888, "port on which to serve calls")
	socket := flags.String("control", "/userfunc/.simmer/control.sock", "the fetcher's socket")
	if err := errors.Join(flags.Parse(args), process.ReapOrphans()); err != nil {
		logf("%v", err)
		return 1
	}
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, strconv.Itoa(*port)))
	if err != nil {
		logf("%v; choose another port with the annotation %s", err, api.AnnotationPort)
		return 1
	}
	if err := run(terminated, listener, *socket); err != nil {
		logf("%v", err)
		return 1
	}
	return 0
}

type loader struct {
	control  *controlClient
	instance *instance
	// life ends after the last call, and stops a server.
	life context.Context
	// loading is held while a function loads and, if it is a server, runs.
	loading sync.Mutex
	// crashed receives the end of a server that had loaded.
	crashed chan error
}

// run serves until the loader is terminated, or the function's server exits.
func run(terminated context.Context, listener net.Listener, socket string) (err error) {
	life, end := context.WithCancel(context.Background())
	l := &loader{control: &controlClient{path: socket}, life: life, crashed: make(chan error, 1)}
	l.instance = newInstance(func(cause string) { l.control.announce(report{Type: "retired", Cause: cause}) })
	port := &trafficPort{instance: l.instance, idle: map[*conn]bool{}}
	go port.serve(listener)
	go l.control.run(l.instance.state, l.handle)

	select {
	case <-terminated.Done():
		l.instance.retire("terminating")
		<-l.instance.drain()
	case err = <-l.crashed:
		// The fetcher is not told of a retirement, so it reports that the runtime exited.
		select {
		case <-l.instance.drain():
		case <-time.After(responseGrace):
		}
	}
	port.refuseIdle()
	end()
	l.loading.Lock() // For good: nothing may start now.
	return err
}

func (l *loader) handle(c command) {
	switch {
	case c.Type == "load" && l.instance.claim():
		go l.load(c)
	case c.Type == "retire":
		retired := l.instance.retireIfIdle(time.Duration(c.IdleMs) * time.Millisecond)
		l.control.send(report{Type: "retire-answer", Retired: &retired})
	default:
		logf("ignoring an unexpected '%s' from the fetcher", c.Type)
	}
}

func (l *loader) load(c command) {
	l.loading.Lock()
	defer l.loading.Unlock()
	mode, file := exechandler.Split(c.Handler)
	if err := setEnvironment(c); err != nil {
		l.fail(c, err)
		return
	}
	p, err := program.Prepare(c.Dir, file)
	if err != nil {
		l.fail(c, err)
		return
	}
	serve := func(h handler) {
		l.instance.serve(&function{
			handler: h, path: p.Path, token: c.Token, concurrency: int(c.Concurrency), singleUse: c.SingleUse,
			timeout: time.Duration(c.TimeoutMs) * time.Millisecond,
		})
		logf("loaded %s/%s revision %s from %s", c.Namespace, c.Function, c.Revision, p.Name)
		l.control.send(report{Type: "loaded"})
	}
	cmd := process.Command{Args: p.Args, Env: os.Environ(), Dir: c.Dir}
	if mode != exechandler.Server {
		serve(&perCall{cmd: cmd, cgi: mode == exechandler.CGI})
		return
	}
	s, err := startServer(l.life, p.Name, cmd)
	if err != nil {
		l.fail(c, err)
		return
	}
	serve(s)
	<-s.exited
	l.crashed <- fmt.Errorf("the server %s %w", p.Name, s.end)
}

// setEnvironment gives the loader the variables that programs inherit, and by
// whose PATH interpreters are found.
func setEnvironment(c command) error {
	for name, value := range c.Env {
		if err := os.Setenv(name, value); err != nil {
			return &program.LoadError{
				Reason:  api.ReasonLoadFailed,
				Summary: "one of the function's environment variables has a NUL byte or an invalid name; mount binary data as a file",
				Detail:  fmt.Sprintf("The variable is %q.", name),
			}
		}
	}
	// As in Fission, a script can run its neighbours by name.
	path := strings.TrimPrefix(os.Getenv("PATH")+":"+c.Dir, ":")
	return errors.Join(os.Setenv("PATH", path), os.Setenv("PWD", c.Dir))
}

func (l *loader) fail(c command, err error) {
	if l.life.Err() != nil {
		return
	}
	failure, ok := errors.AsType[*program.LoadError](err)
	if !ok {
		failure = &program.LoadError{
			Reason: api.ReasonLoadFailed, Summary: "the program could not be started; the function's status says why", Detail: err.Error(),
		}
	}
	cause := strings.TrimSpace(failure.Summary + "\n" + failure.Detail)
	if c.Confidential {
		cause = "see the function's status"
	}
	logf("cannot load %s/%s revision %s: %s", c.Namespace, c.Function, c.Revision, cause)
	l.control.announce(report{Type: "failed", Reason: failure.Reason, Summary: failure.Summary, Detail: &failure.Detail})
}
