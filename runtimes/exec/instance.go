package exec

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A handler runs calls. It returns once the response has begun. The end of ctx
// says that nobody waits for it any more. Closing the response's body ends the
// call, and returns once it has.
type handler interface {
	call(ctx context.Context, request *http.Request) (*http.Response, error)
}

// A function is a handler and the terms on which it is called.
type function struct {
	handler
	name        string // of its program, for the log
	token       string
	concurrency int
	singleUse   bool
	timeout     time.Duration
}

// An instance admits calls, and knows when none is left.
type instance struct {
	onRetired func(cause string)
	// function is nil until one has loaded.
	function atomic.Pointer[function]
	open     sync.WaitGroup // counts the admissions that are not closed

	mu        sync.Mutex // guards the rest
	retired   bool
	used      bool // a single-use function has had its call
	slots     int
	busy      int // the calls that have a slot, and the open WebSockets
	idleSince time.Time
}

// An admission is a call's slot. The call releases it just before its last byte
// is sent, so that the router's next call finds room, and closes it just after,
// so that the process does not exit in between. A call that becomes a WebSocket
// gives up its slot sooner, by upgrade. Each may be repeated.
type admission struct{ upgrade, release, close func() }

func (in *instance) serve(f *function) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.function.Store(f)
	in.idleSince = time.Now()
}

// admit returns an admission, or why there is none.
func (in *instance) admit(f *function) (a admission, refusal string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.retired || in.used {
		return a, notRunRetired
	}
	if in.slots >= f.concurrency {
		return a, notRunFull
	}
	in.used = f.singleUse
	in.slots++
	in.busy++
	in.open.Add(1)
	freeSlot := sync.OnceFunc(func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.slots--
	})
	release := sync.OnceFunc(func() {
		freeSlot()
		in.mu.Lock()
		defer in.mu.Unlock()
		in.busy--
		in.idleSince = time.Now()
	})
	return admission{upgrade: freeSlot, release: release, close: sync.OnceFunc(func() {
		release()
		in.open.Done()
	})}, ""
}

func (in *instance) retireIfIdle(idle time.Duration) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.function.Load() != nil && in.busy == 0 && (in.used || time.Since(in.idleSince) >= idle) {
		in.retired = true
	}
	return in.retired
}

func (in *instance) retire(cause string) {
	in.stopAdmitting()
	in.onRetired(cause)
}

func (in *instance) stopAdmitting() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.retired = true
}

// drain admits no more calls, and returns a channel that closes after the last.
func (in *instance) drain() <-chan struct{} {
	in.stopAdmitting()
	done := make(chan struct{})
	go func() {
		in.open.Wait()
		close(done)
	}()
	return done
}
