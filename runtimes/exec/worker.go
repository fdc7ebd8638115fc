package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/clip"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/exec/program"
)

// A worker is one process of a bootstrap. It has a Runtime API of its own, which is
// how the loader knows whose poll it has, and whose output belongs to which call.
type worker struct {
	dir       string
	log       *workerLog
	life      context.Context // ends when it is told to stop, or has exited
	stop      context.CancelCauseFunc
	ready     chan struct{} // closes at its first poll
	markReady func()
	exited    chan struct{}
	end       error // how it ended; set before exited closes

	// The bootstrap's lock guards these. width is how many calls it has shown that it takes at once.
	width, polls int
	calls        map[string]*invocation
}

// initReasons has the errors of AWS's runtimes for which there is a better reason than LoadFailed.
var initReasons = map[string]struct {
	reason  api.Reason
	summary string
}{
	"Runtime.HandlerNotFound":      {api.ReasonHandlerNotFound, "does not find the handler; set it as on Lambda, such as index.handler"},
	"Runtime.MalformedHandlerName": {api.ReasonHandlerNotFound, "does not understand the handler; set it as on Lambda, such as index.handler"},
	"Runtime.ImportModuleError":    {api.ReasonModuleNotFound, "cannot import a module; add it to the function's source or to the pool's image"},
	"Runtime.UserCodeSyntaxError":  {api.ReasonSyntaxError, "found a syntax error; correct it and update the function"},
}

// startWorker starts the program once more. The caller holds the lock.
func (b *bootstrap) startWorker() (*worker, error) {
	if err := b.life.Err(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	log, err := openWorkerLog()
	if err != nil {
		listener.Close()
		return nil, err
	}
	ctx, stop := context.WithCancelCause(b.life)
	w := &worker{
		dir: b.cmd.Dir, log: log, life: ctx, stop: stop, ready: make(chan struct{}), exited: make(chan struct{}),
		width: 1, calls: map[string]*invocation{},
	}
	w.markReady = sync.OnceFunc(func() { close(w.ready) })

	cmd := b.cmd
	cmd.Env = withVariable(cmd.Env, "AWS_LAMBDA_RUNTIME_API", listener.Addr().String())
	var temporary string
	if len(b.workers) > 0 {
		// On Lambda no other call shares its temporary files. Where none can be made, none can clash.
		if temporary, err = os.MkdirTemp("", "worker"); err == nil {
			cmd.Env = withVariable(cmd.Env, "TMPDIR", temporary)
		}
	}
	if b.expand {
		cmd.Args = program.ExpandArgs(cmd.Args, cmd.Env)
	}
	cmd.Stdout, cmd.Stderr, cmd.Grace = log.writer, log.writer, shutdownTime

	b.workers = append(b.workers, w)
	go (&runtimeAPI{b, w}).serve(listener)
	go func() {
		w.end = cmp.Or(process.Run(ctx, cmd), error(&process.ExitError{}))
		stop(nil)
		listener.Close()
		log.close()
		b.removeWorker(w)
		_ = os.RemoveAll(temporary) // What is left goes with the pod.
		close(w.exited)
	}()
	return w, nil
}

// assign gives one of the worker's polls its call. The caller holds the lock.
func (w *worker) assign(in *invocation) {
	in.worker, in.id = w, uniqueID(in.requestID, w.calls)
	w.calls[in.id] = in
	w.polls--
	if w.width == 1 { // Otherwise nothing tells whose line is whose.
		w.log.setRequestID(in.requestID)
	}
}

// uniqueID returns id, or a longer one if that is taken, or would not survive as a segment of a URL.
func uniqueID(id string, taken map[string]*invocation) string {
	for taken[id] != nil || strings.Trim(id, ".") == "" {
		id += "-"
	}
	return id
}

// loadError says why a worker exited before its first poll.
func (w *worker) loadError() error {
	failure := &program.LoadError{Reason: api.ReasonLoadFailed, Detail: w.log.lastOutput()}
	if reported, ok := errors.AsType[*reportedError](w.end); ok {
		known := initReasons[reported.kind]
		failure.Reason = cmp.Or(known.reason, failure.Reason)
		failure.Summary = "the Lambda runtime " + cmp.Or(known.summary, "reported an error as it started; the function's status has it")
		failure.Detail = clip.To(reported.text+"\n"+failure.Detail, maxDetailBytes)
	} else if _, ran := errors.AsType[*process.ExitError](w.end); ran {
		failure.Summary = fmt.Sprintf("the Lambda runtime %v before it asked for a call; it must poll $AWS_LAMBDA_RUNTIME_API, "+
			"or else set the handler to the program that is meant", w.end)
	} else {
		return w.end
	}
	failure.Detail = strings.ReplaceAll(failure.Detail, cmp.Or(w.dir, "/")+"/", "")
	return failure
}
