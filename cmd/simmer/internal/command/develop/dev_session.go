package develop

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/function"
	"simmer.dev/simmer/cmd/simmer/internal/command/observe"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/invoke"
	"simmer.dev/simmer/cmd/simmer/internal/logs"
	"simmer.dev/simmer/cmd/simmer/internal/watch"
)

const (
	// devLogTail is how much of each running instance's log a session begins with.
	devLogTail     = 20
	cleanUpTimeout = 10 * time.Second
)

// A devSession keeps one function in step with the files on this machine.
type devSession struct {
	*cli.App
	options *devOptions
	name    string
	// created is the function, if the session made it.
	created *v1alpha1.Function
}

func runDev(ctx context.Context, a *cli.App, options *devOptions) (err error) {
	// A closed terminal must not leave the function behind. Nor must a closed
	// pipe, which then fails the next write and no longer kills the process.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	s := &devSession{App: a, options: options}
	s.name, err = options.functionName()
	if err != nil {
		return err
	}
	if _, err := os.Stat(options.path); err != nil {
		return clierr.WithHint(err, "PATH is the function's file or folder. To name the function, use --name.")
	}
	listener, err := listenOnLoopback(ctx, options.port)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.Connect(); err != nil {
		return err
	}

	defer func() { err = errors.Join(err, s.cleanUp(ctx)) }()
	changes := watch.Changes(ctx, options.path)
	if err := s.save(ctx); err != nil {
		return err
	}
	fn, err := a.GetFunction(ctx, s.name)
	if err != nil {
		return err
	}
	if s.created == nil {
		fmt.Fprintf(a.Stderr, "Function %s existed before, so it stays when this command ends.\n", s.name)
	}

	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return invoke.Forward(running, a.Connection, listener, s.name) })
	tasks.Go(func() error {
		wanted := logs.Options{Follow: true, Tail: new(devLogTail), Since: fn.CreationTimestamp.Time}
		return logs.Read(running, a.Config, a.Key(s.name), wanted, &observe.LogPrinter{App: a})
	})
	tasks.Go(func() error {
		s.saveOnChange(running, changes)
		return nil
	})
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil // A signal is how it is meant to end.
}

// saveOnChange reports what becomes of each save, until the next one.
func (s *devSession) saveOnChange(ctx context.Context, changes <-chan struct{}) {
	for saved, began := true, time.Now(); ; {
		waiting, cancel := context.WithCancel(ctx)
		var report sync.WaitGroup
		if saved {
			report.Go(func() { s.show(waiting, s.awaitSaved(waiting, began)) })
		}
		select {
		case <-changes:
		case <-ctx.Done():
		}
		cancel()
		report.Wait()
		if ctx.Err() != nil {
			return
		}
		began = time.Now()
		err := s.save(ctx)
		s.show(ctx, err)
		saved = err == nil
	}
}

func (s *devSession) awaitSaved(ctx context.Context, began time.Time) error {
	fn, err := s.GetFunction(ctx, s.name)
	if err == nil {
		err = deploy.Await(ctx, s.Connection, cluster.WriteOptions{DryRun: cluster.DryRunNone, Wait: true, WaitTimeout: cluster.DefaultWaitTimeout}, fn)
	}
	// The log has the whole of a failed load, and the remedy is to save again, not to roll back.
	if failure := fn.Status.LastFailure; clierr.CodeOf(err) == clierr.ExitNotReady && failure != nil && failure.Revision == fn.Status.LatestRevision {
		return fmt.Errorf("the function did not load (%s)", failure.Reason)
	}
	if err == nil {
		fmt.Fprintf(s.Stderr, "Ready in %v\n", time.Since(began).Round(10*time.Millisecond))
	}
	return err
}

// show prints an error that the next save may fix.
func (s *devSession) show(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(s.Stderr, "Error: %v\nWaiting for the next save.\n", err)
	}
}

// save creates or updates the function, and does not wait for it.
func (s *devSession) save(ctx context.Context) error {
	// Each save reads the code into a copy of the options, which is made once the flags are set.
	flags := s.options.specFlags
	if err := flags.Set("code", s.options.path); err != nil {
		return err
	}
	switch err := s.Client.Get(ctx, s.Key(s.name), &v1alpha1.Function{}); {
	case err == nil:
		return function.Update(ctx, s.App, s.name, new(s.options.Options))
	case !apierrors.IsNotFound(err):
		return err
	}

	if !flags.Changed("env") {
		environment, err := environmentFor(ctx, s.App, s.options.path)
		if err == nil {
			err = flags.Set("env", environment)
		}
		if err != nil {
			return err
		}
	}
	// A function that is loaded shows a fault at the save, not at the next call.
	if !flags.Changed("min-instances") && !s.options.keep {
		if err := flags.Set("min-instances", "1"); err != nil {
			return err
		}
	}
	var err error
	s.created, _, err = function.Create(ctx, s.App, s.name, new(s.options.Options))
	return err
}

// cleanUp runs after ctx has ended.
func (s *devSession) cleanUp(ctx context.Context) error {
	if s.created == nil || s.options.keep {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	var fn v1alpha1.Function
	err := s.Client.Get(ctx, s.Key(s.name), &fn)
	if err == nil && fn.UID == s.created.UID {
		err = function.Delete(ctx, s.App, cli.WriteFlags{WriteOptions: cluster.WriteOptions{DryRun: cluster.DryRunNone}}, &fn)
	}
	if client.IgnoreNotFound(err) != nil {
		return clierr.WithHint(err, "Function %s is still there. Remove it with %s.", s.name, s.Suggest("function delete %s", s.name))
	}
	return nil
}

func listenOnLoopback(ctx context.Context, port int) (net.Listener, error) {
	if port < 0 || port > 65535 {
		return nil, clierr.Usagef("--port must be from 0 to 65535")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, clierr.WithHint(err, "Choose another port with --port.")
	}
	return listener, nil
}
