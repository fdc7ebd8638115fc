package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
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
	*app
	options *devOptions
	name    string
	// created is the function, if the session made it.
	created *v1alpha1.Function
}

func (a *app) dev(ctx context.Context, options *devOptions) (err error) {
	// A closed terminal must not leave the function behind. Nor must a closed
	// pipe, which then fails the next write and no longer kills the process.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	s := &devSession{app: a, options: options}
	s.name, err = options.functionName()
	if err != nil {
		return err
	}
	if _, err := os.Stat(options.path); err != nil {
		return withHint(err, "PATH is the function's file or folder. To name the function, use --name.")
	}
	listener, err := listenOnLoopback(ctx, options.port)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.connect(); err != nil {
		return err
	}

	defer func() { err = errors.Join(err, s.cleanUp(ctx)) }()
	changes := watch.Changes(ctx, options.path)
	if err := s.save(ctx); err != nil {
		return err
	}
	fn, err := a.getFunction(ctx, s.name)
	if err != nil {
		return err
	}
	if s.created == nil {
		fmt.Fprintf(a.stderr, "Function %s existed before, so it stays when this command ends.\n", s.name)
	}

	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return a.forwardCalls(running, listener, s.name) })
	tasks.Go(func() error {
		wanted := logs.Options{Follow: true, Tail: new(devLogTail), Since: fn.CreationTimestamp.Time}
		return logs.Read(running, a.config, a.key(s.name), wanted, &logPrinter{app: a})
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

// saveOnChange reports what becomes of each save, until the next one overtakes it.
func (s *devSession) saveOnChange(ctx context.Context, changes <-chan struct{}) {
	for saved, began := true, time.Now(); ; {
		waiting, overtake := context.WithCancel(ctx)
		var report sync.WaitGroup
		if saved {
			report.Go(func() { s.show(waiting, s.awaitSaved(waiting, began)) })
		}
		select {
		case <-changes:
		case <-ctx.Done():
		}
		overtake()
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
	fn, err := s.getFunction(ctx, s.name)
	if err == nil {
		err = s.awaitFunction(ctx, writeFlags{dryRun: dryRunNone, wait: true, waitTimeout: defaultWaitTimeout}, fn, nil)
	}
	// The log has the whole of a failed load, and the remedy is to save again, not to roll back.
	if failure := fn.Status.LastFailure; exitCodeOf(err) == exitNotReady && failure != nil && failure.Revision == fn.Status.LatestRevision {
		return fmt.Errorf("the function did not load (%s)", failure.Reason)
	}
	if err == nil {
		fmt.Fprintf(s.stderr, "Ready in %v\n", time.Since(began).Round(10*time.Millisecond))
	}
	return err
}

// show prints an error that the next save may mend.
func (s *devSession) show(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(s.stderr, "Error: %v\nWaiting for the next save.\n", err)
	}
}

// save creates or updates the function, and does not wait for it.
func (s *devSession) save(ctx context.Context) error {
	flags := s.options.function.set
	if err := flags.Set("code", s.options.path); err != nil {
		return err
	}
	switch err := s.client.Get(ctx, s.key(s.name), &v1alpha1.Function{}); {
	case err == nil:
		return s.updateFunction(ctx, s.name, s.options.forOneSave())
	case !apierrors.IsNotFound(err):
		return err
	}

	if !flags.Changed("env") {
		environment, err := s.environmentFor(ctx, s.options.path)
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
	s.created, _, err = s.saveNewFunction(ctx, s.name, s.options.forOneSave())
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
	err := s.client.Get(ctx, s.key(s.name), &fn)
	if err == nil && fn.UID == s.created.UID {
		err = s.deleteFunction(ctx, writeFlags{dryRun: dryRunNone}, &fn)
	}
	if client.IgnoreNotFound(err) != nil {
		return withHint(err, "Function %s is still there. Remove it with %s.", s.name, s.suggest("function delete %s", s.name))
	}
	return nil
}
