// Command simmer-source fetches and builds the code of functions, in the Jobs
// that the builder makes. It is static, so it runs in any image.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificates of its own.

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer-source/internal/secret"
	"simmer.dev/simmer/internal/source/prepare"
)

const terminationLog = "/dev/termination-log"

// A step is one container's work. It writes its progress to log.
type step struct {
	run func(ctx context.Context, task *prepare.Task, log io.Writer) (prepare.Outcome, error)
	// failure is the reason for an error that gives none.
	failure api.Reason
}

var steps = map[string]step{
	"fetch":    {fetchSource, api.ReasonFetchFailed},
	"download": {downloadSource, api.ReasonStoreUnavailable},
	"build":    {buildSource, api.ReasonBuildFailed},
	"upload":   {uploadResult, api.ReasonStoreUnavailable},
}

func main() {
	var task prepare.Task
	if len(os.Args) != 2 || steps[os.Args[1]].run == nil || json.Unmarshal([]byte(os.Getenv(prepare.EnvTask)), &task) != nil {
		fmt.Fprintf(os.Stderr, "usage: simmer-source fetch|download|build|upload, with a task from Simmer's builder in $%s\n", prepare.EnvTask)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	outcome := steps[os.Args[1]].perform(ctx, &task, os.Stdout)
	stop()
	err := os.WriteFile(terminationLog, encode(outcome), 0o644)
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	if err != nil || outcome.Failure != nil {
		os.Exit(1)
	}
}

// perform runs the step, and keeps the task's Secrets out of both its log and its outcome.
func (s step) perform(ctx context.Context, task *prepare.Task, out io.Writer) prepare.Outcome {
	log, err := secret.NewLog(out, task.Secrets)
	if err != nil {
		return prepare.Outcome{Failure: prepare.Fail(s.failure, "read the Secrets: %v", err)}
	}
	outcome, err := s.run(ctx, task, log)
	log.Flush()
	if err == nil {
		return outcome
	}
	failure := prepare.Fail(s.failure, "%.1000s", log.Redact(err.Error()))
	if known, ok := errors.AsType[*prepare.Error](err); ok {
		failure.Reason = known.Reason
	}
	fmt.Fprintln(out, "error:", failure.Message)
	if tail := log.Tail(); task.Build != nil && tail != "" {
		failure.Message += "\n" + tail
	}
	return prepare.Outcome{Failure: failure}
}

// encode fits an outcome in a termination message. A failure keeps its first line
// and its end, where a log says what went wrong.
func encode(outcome prepare.Outcome) []byte {
	for {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(outcome) // It holds only strings and numbers.
		if encoded.Len() <= prepare.MaxOutcomeBytes || outcome.Failure == nil {
			return encoded.Bytes()
		}
		first, rest, _ := strings.Cut(outcome.Failure.Message, "\n")
		message := first[:len(first)/2]
		if rest != "" {
			_, rest, _ = strings.Cut(rest, "\n")
			message = first + "\n" + rest
		}
		outcome.Failure = &prepare.Error{Reason: outcome.Failure.Reason, Message: message}
	}
}
