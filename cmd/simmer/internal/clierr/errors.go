// Package clierr gives errors an exit code, and hints on what to do next.
package clierr

import (
	"context"
	"errors"
	"fmt"
)

// An ExitCode tells a script what kind of failure ended a command.
type ExitCode int

// The exit codes, which scripts rely on.
const (
	ExitFailure       ExitCode = 1
	ExitUsage         ExitCode = 2 // the command line is wrong
	ExitNotReady      ExitCode = 3 // the change was saved, but does not work
	ExitTimeout       ExitCode = 4 // the change was saved, and is still on its way
	ExitPlatformError ExitCode = 5 // a call got an error from Simmer
	ExitFunctionError ExitCode = 6 // a call got the function's own 4xx or 5xx
	ExitIncomplete    ExitCode = 7 // a migration left something out
	ExitCheckFailed   ExitCode = 9 // simmer check found a fault
	ExitInterrupted   ExitCode = 130
)

type exitError struct {
	error
	code ExitCode
}

func (e exitError) Unwrap() error { return e.error }

// Wrap returns err with the exit code c.
func (c ExitCode) Wrap(err error) error { return exitError{err, c} }

// Usagef returns an error that blames the command line.
func Usagef(format string, args ...any) error {
	return ExitUsage.Wrap(fmt.Errorf(format, args...))
}

// CodeOf returns the exit code for err.
func CodeOf(err error) ExitCode {
	if errors.Is(err, context.Canceled) {
		return ExitInterrupted
	}
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	return ExitFailure
}

// WithHint follows err with a sentence on a line of its own. It returns nil if err is nil.
func WithHint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\n%s", err, fmt.Sprintf(format, args...))
}
