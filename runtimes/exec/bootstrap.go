package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/lambda"
	"simmer.dev/simmer/runtimes/exec/program"
)

// A bootstrap is a handler whose program asks Lambda's Runtime API for calls. As Lambda does, it
// starts another worker for a call that finds all of them busy, or finds that they have exited.
type bootstrap struct {
	life     context.Context
	cmd      process.Command
	expand   bool
	function lambda.Function
	timeout  time.Duration

	mu      sync.Mutex // guards the rest, and the workers' state
	workers []*worker
	// polls and waiting are oldest first, and one of them is always empty.
	polls   []*poll
	waiting []*invocation
}

// A poll is a worker's request for its next call.
type poll struct {
	worker *worker
	next   chan *invocation // takes one
}

// An invocation is a call, as the Runtime API sees it.
type invocation struct {
	requestID string
	event     []byte
	deadline  time.Time
	outcome   chan outcome // takes one

	// A worker is given it under an ID that none of its other calls has, since callers may choose theirs.
	worker   *worker
	id       string
	answered bool
}

// An outcome is a result that is being posted, or else why there is none.
type outcome struct {
	result *result
	err    error
}

// startBootstrap returns once the program has asked for a call. It may learn p's interface from the program.
func (l *loader) startBootstrap(p *program.Program, cmd process.Command, load control.Load) (*bootstrap, error) {
	for name, value := range load.LambdaEnv {
		if _, set := os.LookupEnv(name); !set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// An image that was built for Lambda has its own code, and says where.
	if load.Dir != "" {
		cmd.Env = withVariable(cmd.Env, "LAMBDA_TASK_ROOT", load.Dir)
	}
	if _, set := os.LookupEnv("_HANDLER"); load.Handler != "" || !set {
		cmd.Env = withVariable(cmd.Env, "_HANDLER", load.Handler)
	}
	b := &bootstrap{
		life: l.life, cmd: cmd, expand: p.Expand, timeout: time.Duration(load.TimeoutMs) * time.Millisecond,
		function: lambda.Function{Name: load.Function},
	}
	b.mu.Lock()
	w, err := b.startWorker()
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if load.Interface == "" && p.TakesFirstFormat() {
		p.Interface, p.Why = api.InterfaceLambdaV1, p.Why+", which uses APIGatewayProxyRequest"
	}
	b.function.FirstFormat = p.Interface == api.InterfaceLambdaV1

	for remind := time.After(reminderInterval); ; {
		select {
		case <-w.ready:
			return b, nil
		case <-remind:
			l.supervisor.Send(control.Report{Type: "waiting", Summary: "the Lambda runtime has not asked for a call yet; " +
				"make it poll $AWS_LAMBDA_RUNTIME_API, or raise spec.loadTimeout"})
		case <-w.exited:
			select {
			case <-w.ready:
				return b, nil
			default:
				return nil, w.loadError()
			}
		}
	}
}

// wait returns when the loader's life has ended, since a worker that exits is replaced.
func (b *bootstrap) wait() error {
	<-b.life.Done()
	b.mu.Lock()
	workers := slices.Clone(b.workers) // No other starts now.
	b.mu.Unlock()
	for _, w := range workers {
		<-w.exited
	}
	return b.life.Err()
}

func (b *bootstrap) call(ctx context.Context, request *http.Request) (*http.Response, error) {
	in := &invocation{requestID: request.Header.Get(api.HeaderRequestID), deadline: time.Now().Add(b.timeout), outcome: make(chan outcome, 1)}
	var err error
	in.event, err = b.function.Event(request)
	if errors.Is(err, lambda.ErrBodyTooLarge) {
		return nil, &callError{http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge, err.Error()}
	}
	if err != nil {
		return nil, err
	}
	b.enqueue(in)
	// Once a worker has the call, the call keeps its slot until the worker is done or stuck.
	defer context.AfterFunc(ctx, func() { b.dequeue(in, ctx.Err()) })()
	defer time.AfterFunc(time.Until(in.deadline)+stuckGrace, func() { b.stopStuck(in) }).Stop()
	out := <-in.outcome
	if out.err != nil {
		return nil, out.err
	}

	response, err := b.function.Response(request, out.result.request.Header, out.result)
	if err != nil || response.ContentLength >= 0 {
		out.result.end()
		return response, err
	}
	response.Body = &stream{Reader: response.Body, result: out.result, stopWatching: context.AfterFunc(ctx, out.result.interrupt)}
	return response, nil
}

// A stream is the body of a response whose result is still being posted.
type stream struct {
	io.Reader
	result       *result
	stopWatching func() bool
}

func (s *stream) Close() error {
	s.stopWatching()
	s.result.end()
	return nil
}

func (b *bootstrap) enqueue(in *invocation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, in)
	b.dispatch()
}

// dequeue fails the invocation, unless a worker has it.
func (b *bootstrap) dequeue(in *invocation, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, in); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		in.outcome <- outcome{err: err}
	}
}

// stopStuck stops the invocation's worker, unless that would end other calls too.
func (b *bootstrap) stopStuck(in *invocation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if in.worker != nil && len(in.worker.calls) == 1 && in.worker.calls[in.id] == in {
		in.worker.stop(errors.New("was stopped, since a call was stuck"))
	}
}

// dispatch gives waiting calls to polls, and starts workers for those that no worker will soon take.
// The caller holds the lock.
func (b *bootstrap) dispatch() {
	for len(b.polls) > 0 && len(b.waiting) > 0 {
		p, in := b.polls[0], b.waiting[0]
		b.polls, b.waiting = slices.Delete(b.polls, 0, 1), slices.Delete(b.waiting, 0, 1)
		p.worker.assign(in)
		p.next <- in
	}
	room := 0
	for _, w := range b.workers {
		room += w.width - len(w.calls)
	}
	for len(b.waiting) > room {
		if _, err := b.startWorker(); err != nil {
			b.failNewest(err)
		} else {
			room++
		}
	}
}

// failNewest fails the call for which a worker did not start. The caller holds the lock.
func (b *bootstrap) failNewest(err error) {
	if n := len(b.waiting); n > 0 {
		b.waiting[n-1].outcome <- outcome{err: err}
		b.waiting = slices.Delete(b.waiting, n-1, n)
	}
}

// addPoll returns where the worker's next call will come.
func (b *bootstrap) addPoll(w *worker) *poll {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := &poll{worker: w, next: make(chan *invocation, 1)}
	if w.life.Err() != nil {
		return p
	}
	b.polls = append(b.polls, p)
	w.polls++
	w.width = max(w.width, w.polls+len(w.calls))
	w.markReady()
	b.dispatch()
	return p
}

// removePoll forgets a poll that the worker has given up. A call that had just come for it goes to another.
func (b *bootstrap) removePoll(p *poll) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.polls, p); i >= 0 {
		b.polls = slices.Delete(b.polls, i, i+1)
		p.worker.polls--
	}
	select {
	case in := <-p.next:
		if !in.answered {
			delete(p.worker.calls, in.id)
			b.waiting = slices.Insert(b.waiting, 0, in)
			b.dispatch()
		}
	default:
	}
}

// claim returns the worker's call of that ID, which the caller must give an outcome and finish.
// It returns nil if there is none, or it has been answered.
func (b *bootstrap) claim(w *worker, id string) *invocation {
	b.mu.Lock()
	defer b.mu.Unlock()
	in := w.calls[id]
	if in == nil || in.answered {
		return nil
	}
	in.answered = true
	return in
}

// finish counts the worker as free, since it is about to poll.
func (b *bootstrap) finish(in *invocation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(in.worker.calls, in.id)
	in.worker.log.setRequestID("")
}

// removeWorker fails the calls of a worker that has exited.
func (b *bootstrap) removeWorker(w *worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.workers = slices.DeleteFunc(b.workers, func(other *worker) bool { return other == w })
	b.polls = slices.DeleteFunc(b.polls, func(p *poll) bool { return p.worker == w })
	for _, in := range w.calls {
		if !in.answered {
			in.answered = true
			in.outcome <- outcome{err: w.end}
		}
	}
	select {
	case <-w.ready:
		if b.life.Err() == nil {
			logf("a process of the Lambda runtime %v", w.end)
		}
	default: // Or a program that no longer starts would be started without end.
		b.failNewest(fmt.Errorf("did not start again: %w", w.end))
	}
	b.dispatch()
}
