package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Ledger hears, from functions themselves, of every call that they begin.
// So it knows of calls whose answers were lost, and of those that ran twice.
type Ledger struct {
	address *net.TCPAddr
	serial  atomic.Int64

	mu   sync.Mutex
	runs map[string][]Run // by call ID
}

// A Run is one start of a call.
type Run struct {
	Function, Version, Pod string
}

// NewLedger listens for functions until the test ends.
func (h *Harness) NewLedger() *Ledger {
	h.t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(h.NodeAddress(), "0"))
	h.Must(err)
	ctx, stop := context.WithCancel(h.Context())
	context.AfterFunc(ctx, func() { listener.Close() })
	h.t.Cleanup(stop)
	l := &Ledger{address: listener.Addr().(*net.TCPAddr), runs: map[string][]Run{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			go l.read(conn)
		}
	}()
	return l
}

func (l *Ledger) read(conn net.Conn) {
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		l.mu.Lock()
		l.runs[fields[0]] = append(l.runs[fields[0]], Run{Function: fields[1], Version: fields[2], Pod: fields[3]})
		l.mu.Unlock()
	}
}

// Runs returns each start of the call with that ID. A function's load has the ID "load-" and its name.
func (l *Ledger) Runs(id string) []Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.runs[id]
}

// Code returns a Python function that records its calls, sleeps for ?sleep= seconds,
// and answers with its name, its version and the request's body. Its headers X-Pod and
// X-Peak-Calls are those of the Fission test image. atImport runs when it loads.
func (l *Ledger) Code(function, version, atImport string) Files {
	return Files{"main.py": fmt.Sprintf(`
import socket, threading, time
FUNCTION, VERSION, POD = %q, %q, socket.gethostname()
ledger, lock = socket.create_connection((%q, %d)), threading.Lock()
ledger.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
running = peak = 0

def record(call):
    ledger.sendall(f"{call} {FUNCTION} {VERSION} {POD}\n".encode())

record("load-" + FUNCTION)
%s

def main(context):
    global running, peak
    with lock:
        record(context.query.get("id", "anonymous"))
        running += 1
        peak = max(peak, running)
    time.sleep(float(context.query.get("sleep", 0)))
    with lock:
        running -= 1
    return f"{FUNCTION} {VERSION} {context.body.decode()}", {"X-Pod": POD, "X-Peak-Calls": str(peak)}
`, function, version, l.address.IP.String(), l.address.Port, atImport)}
}

// An Outcome is one call of a Load.
type Outcome struct {
	ID, Function string
	Via          Endpoint
	Started      time.Time
	Response
	Err error
}

// Version returns the version that answered.
func (o Outcome) Version() string { return strings.Fields(o.Body + " ? ?")[1] }

// NeverConnected reports whether no router was listening for the call.
func (o Outcome) NeverConnected() bool {
	failed, ok := errors.AsType[*net.OpError](o.Err)
	return ok && failed.Op == "dial"
}

// A Load is a steady flow of calls, GET and POST in turn.
type Load struct {
	h      *Harness
	ledger *Ledger
	stop   func()

	mu       sync.Mutex
	outcomes []Outcome
}

const (
	// LongestLoad is when a Load stops by itself, which fails the test.
	LongestLoad = 30 * time.Minute
	callPause   = 20 * time.Millisecond
)

// StartLoad starts one caller for each function and endpoint. They stop at Finish or when the test ends.
func (h *Harness) StartLoad(ledger *Ledger, via []Endpoint, functions ...string) *Load {
	ctx, cancel := context.WithTimeout(h.Context(), LongestLoad)
	var callers sync.WaitGroup
	load := &Load{h: h, ledger: ledger, stop: sync.OnceFunc(func() {
		if ctx.Err() != nil {
			h.t.Errorf("the load stopped after %s, before the test had finished with it", LongestLoad)
		}
		cancel()
		callers.Wait()
	})}
	h.t.Cleanup(load.stop)
	for _, function := range functions {
		for _, endpoint := range via {
			callers.Go(func() {
				for pace := time.Tick(callPause); ctx.Err() == nil; <-pace {
					load.call(endpoint, function)
				}
			})
		}
	}
	return load
}

func (l *Load) call(via Endpoint, function string) {
	serial := l.ledger.serial.Add(1)
	outcome := Outcome{ID: fmt.Sprint("call-", serial), Function: function, Via: via, Started: time.Now()}
	request := Request{Path: l.h.Path(function) + "?sleep=0.02&id=" + outcome.ID}
	if serial%2 == 0 {
		request.Method, request.Body = http.MethodPost, outcome.ID
	}
	outcome.Response, outcome.Err = via.DoOnce(l.h.Context(), request)
	if outcome.Status == http.StatusOK && outcome.Body != function+" "+outcome.Version()+" "+request.Body {
		outcome.Err = errors.New("the answer is another call's")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes = append(l.outcomes, outcome)
}

// Outcomes returns the calls that have ended.
func (l *Load) Outcomes() []Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcomes[:len(l.outcomes):len(l.outcomes)]
}

// AwaitFlow waits until each function has answered several calls that begin from now on.
func (l *Load) AwaitFlow(functions ...string) {
	l.h.t.Helper()
	since, skip := time.Now(), len(l.Outcomes())
	l.h.Eventually("calls succeed", func() error {
		answered := map[string]int{}
		for _, o := range l.Outcomes()[skip:] {
			if o.Status == http.StatusOK && o.Started.After(since) {
				answered[o.Function]++
			}
		}
		for _, function := range functions {
			if answered[function] < 15 {
				return fmt.Errorf("%s has answered %d", function, answered[function])
			}
		}
		return nil
	})
}

// Finish stops the load. It fails the test if a call ran twice or in another function, or
// failed without being excused. It returns how many were excused; excused may be nil.
func (l *Load) Finish(excused func(Outcome) bool) (failed int) {
	l.h.t.Helper()
	l.stop()
	outcomes := l.Outcomes()
	l.h.Eventually("the ledger has every answered call", func() error {
		for _, o := range outcomes {
			if o.Status == http.StatusOK && len(l.ledger.Runs(o.ID)) == 0 {
				return fmt.Errorf("%s is missing", o.ID)
			}
		}
		return nil
	})
	var slowest time.Duration
	for _, o := range outcomes {
		slowest = max(slowest, o.Took)
		runs := l.ledger.Runs(o.ID)
		if len(runs) > 1 || len(runs) == 1 && runs[0].Function != o.Function {
			l.h.t.Errorf("%s to %s ran as %v", o.ID, o.Function, runs)
		}
		if o.Err == nil && o.Status == http.StatusOK {
			continue
		}
		failed++
		if excused == nil || !excused(o) {
			l.h.t.Errorf("%s to %s through %s at %s failed: %s %v; it ran as %v",
				o.ID, o.Function, o.Via, o.Started.Format(time.TimeOnly), o.Response, o.Err, runs)
		}
	}
	l.h.t.Logf("%d calls, %d failed, the slowest took %s", len(outcomes), failed, slowest.Round(time.Millisecond))
	return failed
}

// Burst makes n calls at once, spread over the endpoints, and returns their answers.
func (h *Harness) Burst(n int, via []Endpoint, request func(i int) Request) []Response {
	h.t.Helper()
	responses, errs := make([]Response, n), make([]error, n)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() { responses[i], errs[i] = via[i%len(via)].Do(h.Context(), request(i)) })
	}
	callers.Wait()
	h.Must(errors.Join(errs...))
	return responses
}

// Begin starts a call, and returns a function that waits for its answer.
func (h *Harness) Begin(via Endpoint, request Request) (answer func() Response) {
	var response Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = via.Do(h.Context(), request)
		done <- err
	}()
	return func() Response {
		h.t.Helper()
		h.Must(<-done)
		return response
	}
}

// AwaitRun waits until the call with that ID has begun.
func (h *Harness) AwaitRun(ledger *Ledger, id string) Run {
	h.t.Helper()
	h.Eventually(id+" has begun", func() error {
		if len(ledger.Runs(id)) == 0 {
			return errors.New("it is not in the ledger")
		}
		return nil
	})
	return ledger.Runs(id)[0]
}
