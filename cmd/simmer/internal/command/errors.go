package command

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// An exitCode tells a script what kind of failure ended a command.
type exitCode int

const (
	exitFailure       exitCode = 1
	exitUsage         exitCode = 2 // the command line is wrong
	exitNotReady      exitCode = 3 // the change was saved, but does not work
	exitTimeout       exitCode = 4 // the change was saved, and is still on its way
	exitPlatformError exitCode = 5 // a call got an error from Simmer
	exitFunctionError exitCode = 6 // a call got the function's own 4xx or 5xx
	exitIncomplete    exitCode = 7 // a migration left something out
	exitCheckFailed   exitCode = 9 // simmer check found a fault
	exitInterrupted   exitCode = 130
)

type exitError struct {
	error
	code exitCode
}

func (e exitError) Unwrap() error { return e.error }

func (c exitCode) wrap(err error) error { return exitError{err, c} }

func usagef(format string, args ...any) error {
	return exitUsage.wrap(fmt.Errorf(format, args...))
}

func exitCodeOf(err error) exitCode {
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	return exitFailure
}

var (
	// cancellation matches Go's words for Ctrl-C, with the request that it cut short.
	cancellation   = regexp.MustCompile(`(\w+ "[^"]*": )?context canceled`)
	simmersWebhook = regexp.MustCompile(`failed calling webhook "[^"]*simmer\.dev"`)
)

// explain adds the remedy to the errors that any command can meet.
func (a *app) explain(err error) error {
	request, _ := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New(cancellation.ReplaceAllString(err.Error(), "interrupted"))
	case apierrors.IsInternalError(err) && simmersWebhook.MatchString(err.Error()):
		return withHint(err, "Simmer's webhook does not answer. To find out why, run %s.", a.suggest("check"))
	case meta.IsNoMatchError(err):
		return withHint(err, "Simmer is not installed on this cluster. See '%s install --help', or choose another cluster with --context.", a.program)
	case request != nil && a.config != nil && strings.HasPrefix(request.URL, a.config.Host):
		return withHint(err, "Check that the cluster at %s is up, or choose another with --context.", a.config.Host)
	}
	return err
}

// withHint follows err with a sentence on a line of its own.
func withHint(err error, format string, args ...any) error {
	return fmt.Errorf("%w\n%s", err, fmt.Sprintf(format, args...))
}
