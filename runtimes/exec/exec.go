// Package exec is the loader that runs any executable as a function: once for each
// call, or once as a server. It runs in the supervisor's process.
// docs/internals/loader-protocol.md is its contract with that and the router, and
// docs/reference/runtimes.md that with the function.
//
// It spells out the protocol's names, which internal/rpc would bring along with gRPC.
package exec

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/program"
)

// responseGrace is how long calls get to pass on what a server wrote before it exited.
const responseGrace = time.Second

type loader struct {
	supervisor *control.Conn
	instance   *instance
	// life ends after the last call, and stops a server.
	life context.Context
	// loading is held while a function loads and, if it is a server, runs.
	loading sync.Mutex
	// crashed receives the end of a server that had loaded.
	crashed chan error
}

// Run serves until the loader is terminated, or the function's server exits.
func Run(terminated context.Context, listener net.Listener, supervisor *control.Conn) (err error) {
	life, end := context.WithCancel(context.Background())
	l := &loader{supervisor: supervisor, life: life, crashed: make(chan error, 1)}
	l.instance = &instance{onRetired: func(cause string) { supervisor.Send(control.Report{Type: "retired", Cause: cause}) }}
	port := &trafficPort{instance: l.instance, idle: map[*conn]bool{}}
	go port.serve(listener)
	go l.obey()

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

func (l *loader) obey() {
	l.supervisor.Send(control.Report{Type: "hello"})
	for command, err := l.supervisor.ReceiveCommand(); err == nil; command, err = l.supervisor.ReceiveCommand() {
		if command.Type == "load" {
			go l.load(command.Load)
			continue
		}
		retired := l.instance.retireIfIdle(time.Duration(command.IdleMs) * time.Millisecond)
		l.supervisor.Send(control.Report{Type: "retire-answer", Retired: retired})
	}
}

// A resident is a handler whose program outlasts its calls.
type resident interface {
	handler
	// wait returns how the program ended, once it has.
	wait() error
}

func (l *loader) load(load control.Load) {
	l.loading.Lock()
	defer l.loading.Unlock()
	p, h, err := l.start(load)
	if err != nil {
		l.fail(err)
		return
	}
	l.instance.serve(&function{
		handler: h, name: p.Name, token: load.Token, concurrency: int(load.Concurrency), singleUse: load.SingleUse,
		timeout: time.Duration(load.TimeoutMs) * time.Millisecond,
	})
	l.supervisor.Send(control.Report{Type: "loaded", Entry: p.Name, Interface: p.Interface, Why: p.Why})
	if r, ok := h.(resident); ok {
		l.crashed <- fmt.Errorf("the server %s %w", p.Name, r.wait())
	}
}

func (l *loader) start(load control.Load) (program.Program, handler, error) {
	if err := setEnvironment(load); err != nil {
		return program.Program{}, nil, err
	}
	p, err := program.Choose(load)
	if err != nil {
		return p, nil, err
	}
	cmd := process.Command{Args: p.Args, Env: append(os.Environ(), p.Env...), Dir: load.Dir}
	if p.Interface != api.InterfaceFunction {
		// Before the program's own output, and in case it never loads.
		logf("starting %s from %s, %s", load.Name(), p.Name, control.Report{Interface: p.Interface, Why: p.Why}.How())
	}
	if p.Interface == api.InterfaceServer {
		s, err := l.startServer(p, cmd, load.Env["PORT"])
		return p, s, err
	}
	if api.IsLambda(p.Interface) {
		b, err := l.startBootstrap(&p, cmd, load)
		return p, b, err
	}
	return p, &perCall{cmd: cmd, cgi: p.CGI}, nil
}

func (l *loader) fail(err error) {
	if l.life.Err() != nil {
		return
	}
	failure, ok := errors.AsType[*program.LoadError](err)
	if !ok {
		failure = &program.LoadError{
			Reason: api.ReasonLoadFailed, Summary: "the program could not be started; the function's status says why", Detail: err.Error(),
		}
	}
	l.supervisor.Send(control.Report{Type: "failed", Reason: string(failure.Reason), Summary: failure.Summary, Detail: failure.Detail})
}
