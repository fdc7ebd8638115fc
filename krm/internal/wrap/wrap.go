// Package wrap serves one program as a KRM function, with a process for each call.
package wrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/spec/resourcelist"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/krm/internal/wire"
)

const (
	maxLogBytes = 1 << 20 // +limit=krm-stderr-bytes
	// framingBytes is the most that protobuf adds to a response's two fields.
	framingBytes = 12
	// An error travels as a header, so it quotes only so much.
	quotedResultBytes, quotedLogBytes = 32 << 10, 4 << 10
)

var errTimeout = errors.New("timeout")

// A Function implements the evaluator with a program.
type Function struct {
	evaluator.UnimplementedFunctionEvaluatorServer

	// ID is what a caller that names a function must name.
	ID string
	// Args is the program, which is looked up on PATH, and its arguments.
	Args, Env       []string
	Timeout         time.Duration
	MaxMessageBytes int
	// Memory may be nil.
	Memory *MemoryMonitor
}

// EvaluateFunction runs the program once.
func (f *Function) EvaluateFunction(ctx context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	if wanted := metadata.ValueFromIncomingContext(ctx, wire.KeyFunction); len(wanted) > 0 && wanted[0] != f.ID {
		return nil, status.Error(codes.Unavailable, "this pod runs another function")
	}
	log := &process.Tail{Size: maxLogBytes}
	stdout, parsed := parseAlongside()
	output, err := f.run(ctx, request.GetResourceList(), stdout, log)
	list, parseErr := parsed()
	if parseErr != nil {
		list, parseErr = resourcelist.Parse(output)
	}
	fail := func(code codes.Code, format string, args ...any) error {
		message := fmt.Sprintf("function %s %s", request.GetImage(), fmt.Sprintf(format, args...))
		if quoted := bytes.TrimSpace(last(log.Bytes(), quotedLogBytes)); len(quoted) > 0 {
			message += "\n\nstderr:\n" + string(quoted)
		}
		return status.Error(code, strings.ToValidUTF8(message, ""))
	}

	exit, exited := errors.AsType[*process.ExitError](err)
	switch {
	case errors.Is(err, errTimeout):
		return nil, fail(codes.DeadlineExceeded, "was killed after the timeout of %s", f.Timeout)
	case errors.Is(err, process.ErrOutputTooLarge):
		return nil, fail(codes.ResourceExhausted, "was killed for printing more than fits in a message of %d bytes", f.MaxMessageBytes)
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	case err != nil && !exited:
		return nil, fail(codes.Internal, "did not start: %v", err)
	case exited && exit.Status.Signal() == syscall.SIGKILL:
		return nil, fail(codes.Internal, "%v, as when it runs out of memory; check the limit in the pod template", exit)
	case parseErr != nil && exited:
		return nil, fail(codes.Internal, "%v, and its output is not a ResourceList: %.1000v", exit, parseErr)
	case parseErr != nil:
		return nil, fail(codes.Internal, "succeeded, but its output is not a ResourceList: %.1000v", parseErr)
	case exited && len(list.Results) > 0:
		return nil, fail(codes.Internal, "%v\n\n%s", exit, clip.To(list.Results.String(), quotedResultBytes))
	case exited:
		return nil, fail(codes.Internal, "%v", exit)
	}
	return &evaluator.EvaluateFunctionResponse{ResourceList: output, Log: last(log.Bytes(), f.maxOutput()-len(output))}, nil
}

// parseAlongside parses output while the function prints it, since afterwards that
// would add a fifth to a call's time. parsed ends the output, and returns the result.
func parseAlongside() (output io.Writer, parsed func() (*resourcelist.List, error)) {
	var (
		list    *resourcelist.List
		err     error
		parsing sync.WaitGroup
	)
	r, w := io.Pipe()
	parsing.Go(func() {
		list, err = resourcelist.Read(r)
		_, _ = io.Copy(io.Discard, r) // A function that prints nonsense still runs to its end.
	})
	return w, func() (*resourcelist.List, error) {
		w.Close()
		parsing.Wait()
		return list, err
	}
}

func (f *Function) run(ctx context.Context, input []byte, stdout, stderr io.Writer) ([]byte, error) {
	// A container runtime, too, follows a PATH that holds the working directory.
	program, err := exec.LookPath(f.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, f.Timeout, errTimeout)
	defer cancel()
	defer process.KillOrphans()
	command := process.Command{
		Args: slices.Concat([]string{program}, f.Args[1:]), Env: f.Env, Stdin: bytes.NewReader(input), Stdout: stdout, Stderr: stderr,
	}
	unwatch := func() {}
	defer func() { unwatch() }()
	if f.Memory != nil {
		id := strings.Join(metadata.ValueFromIncomingContext(ctx, wire.KeyCall), "")
		command.Started = func(pid int) { unwatch = f.Memory.watch(id, pid) }
	}
	return process.Output(ctx, command, f.maxOutput())
}

func (f *Function) maxOutput() int { return f.MaxMessageBytes - framingBytes }

func last(text []byte, n int) []byte { return text[max(0, len(text)-n):] }
