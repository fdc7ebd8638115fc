// Package supervisor is process 1 of a pool's runtime container. It reaps orphans, stays
// connected to the fetcher, and gives the function to the loader that can run it: the
// pool's interpreter, or its own exec loader. Calls never pass through it on their way to
// an interpreter. docs/internals/loader-protocol.md is its contract with both sides.
//
// It is copied into every pod, so it links little.
package supervisor

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/lambda"
	"simmer.dev/simmer/runtimes/exec/program"
)

// lambdaConcurrency is the variable by which a Lambda handler says that it can take several calls.
const lambdaConcurrency = "AWS_LAMBDA_MAX_CONCURRENCY"

// Main runs the supervisor with the given arguments, and returns its exit status.
func Main(args []string) int {
	flags := flag.NewFlagSet("simmer-supervisor", flag.ExitOnError)
	var at endpoint
	flags.StringVar(&at.host, "host", "", "address on which to serve calls, if not all")
	flags.IntVar(&at.port, "port", 8888, "port on which to serve calls")
	fetcher := flags.String("control", "/userfunc/.simmer/control.json", "file that holds the fetcher's address")
	err := errors.Join(flags.Parse(args), process.ReapOrphans())
	if err == nil {
		s := &supervisor{endpoint: at, host: lambda.ThisHost(), fetcher: newUplink(*fetcher), state: "spare"}
		err = s.run(flags.Args())
	}
	// The kubelet shows a container's status, so the interpreter's is passed on as a shell would.
	if exit, ok := err.(*process.ExitError); ok { //nolint:errorlint // A wrapped one is a function's program.
		if exit.Status.Signaled() {
			return 128 + int(exit.Status.Signal())
		}
		return exit.Status.ExitStatus()
	}
	if err != nil {
		logf("%v", err)
		return 1
	}
	return 0
}

// A supervisor belongs to the goroutine that runs it.
type supervisor struct {
	endpoint endpoint
	host     lambda.Host
	fetcher  *uplink
	loader   *loader

	// state is what a hello says, and announcement what it cannot.
	state        string
	announcement *control.Report
	terminating  bool
	// probes counts the answers that are due to retire commands of our own.
	probes int

	load        control.Load
	loadStarted time.Time
}

// run returns once the loader has exited.
func (s *supervisor) run(interpreter []string) (err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals()...)
	if len(interpreter) > 0 {
		s.loader, err = startInterpreter(interpreter, s.endpoint)
	} else {
		s.loader, err = startExec(s.endpoint)
	}
	for err == nil {
		select {
		case <-signals:
			s.terminating = true
			s.loader.terminate()
		case conn := <-s.fetcher.connections:
			s.greet(conn)
		case command := <-s.fetcher.commands:
			err = s.handleCommand(command)
		case report, running := <-s.loader.reports:
			if !running {
				return s.loader.exit
			}
			err = s.handleReport(report)
		}
	}
	return err
}

// stopSignals includes the STOPSIGNAL of nginx's, PHP's and Apache's images, which the kubelet sends in place of SIGTERM.
func stopSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGTERM, os.Interrupt, syscall.SIGQUIT}
	if info, err := os.Stdout.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return signals // A terminal sends SIGWINCH when it is resized.
	}
	return append(signals, syscall.SIGWINCH)
}

func (s *supervisor) greet(conn *control.Conn) {
	s.fetcher.conn = conn
	s.fetcher.send(control.Report{Type: "hello", State: s.state})
	if s.announcement != nil {
		s.fetcher.send(*s.announcement)
	}
	if s.load.SingleUse && s.state == "serving" {
		// Only the loader knows whether its one call is over, and then it retires for any idle time.
		s.probes++
		s.loader.conn.Send(control.Retire{Type: "retire", IdleMs: math.MaxInt32})
	}
}

func (s *supervisor) handleCommand(command control.Command) error {
	switch {
	case command.Type == "retire":
		s.loader.conn.Send(control.Retire{Type: "retire", IdleMs: command.IdleMs})
	case command.Type == "load" && s.state == "spare":
		s.state, s.load, s.loadStarted = "loading", command.Load, time.Now()
		s.load.LambdaEnv = s.host.Variables(s.load)
		if s.loader.interpreted {
			s.load.Alternative = program.Alternative(s.load)
			if program.IsCertain(s.load) {
				return s.switchToExec()
			}
		}
		s.loader.conn.Send(s.load)
	default:
		logf("ignoring an unexpected '%s' from the fetcher", command.Type)
	}
	return nil
}

func (s *supervisor) handleReport(report control.Report) error {
	loading := s.state == "loading" && s.announcement == nil
	switch {
	case report.Type == "hello":
		s.fetcher.connect()
	case report.Type == "waiting" && loading:
		s.fetcher.send(report)
	case report.Type == "run" && loading && s.loader.interpreted:
		env := map[string]string{}
		maps.Copy(env, s.load.Env)
		maps.Copy(env, report.Env)
		s.load.Command, s.load.Env, s.load.Handler, s.load.Interface = report.Command, env, "", ""
		s.load.Entry, s.load.Why = report.Entry, report.Why
		return s.switchToExec()
	case report.Type == "failed" && loading:
		if s.loader.interpreted && s.load.Alternative != "" && report.Reason == string(api.ReasonHandlerNotFound) {
			return s.switchToExec()
		}
		s.failed(report)
	case report.Type == "loaded" && loading:
		s.loaded(report)
	case report.Type == "retired":
		s.retired(report.Cause)
	case report.Type == "retire-answer" && s.probes > 0:
		s.probes--
		if report.Retired {
			s.retired("used")
		}
	case report.Type == "retire-answer":
		if report.Retired {
			s.state = "retired"
		}
		s.fetcher.send(report)
	}
	return nil
}

// switchToExec gives the port and the load to the exec loader. No router has been told of the port yet.
func (s *supervisor) switchToExec() (err error) {
	s.loader.kill()
	if s.loader, err = startExec(s.endpoint); err != nil {
		return err
	}
	s.loader.conn.Send(s.load)
	if s.terminating {
		s.loader.terminate()
	}
	return nil
}

func (s *supervisor) loaded(report control.Report) {
	logf("loaded %s from %s in %.1f ms, %s", s.load.Name(), report.Entry, time.Since(s.loadStarted).Seconds()*1000, report.How())
	s.state = "serving"
	// Lambda gives an environment one call at a time, and its handlers count on that for /tmp and for globals.
	serial := api.IsLambda(report.Interface) && cmp.Or(s.load.Env[lambdaConcurrency], os.Getenv(lambdaConcurrency)) == ""
	s.fetcher.send(control.Report{Type: "loaded", Entry: report.Entry + ", " + report.How(), Serial: serial})
}

func (s *supervisor) failed(report control.Report) {
	cause := strings.TrimSpace(report.Summary + "\n" + report.Detail)
	if s.load.Confidential {
		cause = "see the function's status"
	}
	logf("cannot load %s: %s", s.load.Name(), cause)
	s.announce(report)
}

func (s *supervisor) retired(cause string) {
	s.state = "retired"
	if s.announcement == nil || s.announcement.Cause != cause {
		s.announce(control.Report{Type: "retired", Cause: cause})
	}
}

// announce sends a report now and after every later hello, since a fetcher that restarts may miss it.
func (s *supervisor) announce(report control.Report) {
	s.announcement = &report
	s.fetcher.send(report)
}

func logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "simmer: "+format+"\n", args...)
}
