package async

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/testutil/natstest"
	"simmer.dev/simmer/internal/x/pause"
)

// testTimeout is reached only by a test that fails. It outlasts two ackWaits.
const testTimeout = 2 * time.Minute

// A fixture is a real broker, and a worker whose every attempt the test answers.
type fixture struct {
	*testing.T
	server   *natstest.Server
	replicas int
	broker   *Broker
	attempts chan attempt
	buried   chan *DeadLetter
	// postponed has why each dead letter found no room.
	postponed chan error
}

type attempt struct {
	*Call
	number int
	answer chan<- Outcome
}

func newFixture(t *testing.T, serverArgs ...string) *fixture {
	t.Parallel()
	return fixtureOn(t, natstest.Start(t, "127.0.0.1", serverArgs...))
}

// withAccount returns a server's arguments for an account with those limits on JetStream.
func withAccount(t *testing.T, limits string) []string {
	config := filepath.Join(t.TempDir(), "nats.conf")
	account := "accounts: {simmer: {jetstream: {" + limits + "}, users: [{user: simmer, password: any}]}}\nno_auth_user: simmer\n"
	if err := os.WriteFile(config, []byte(account), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--config", config}
}

// fixtureOn has a replica on each server, and connects to the first.
func fixtureOn(t *testing.T, servers ...*natstest.Server) *fixture {
	server := servers[0]
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	return &fixture{t, server, len(servers), Connect(ctx, Config{URL: server.URL}), make(chan attempt), make(chan *DeadLetter, 100), make(chan error, 100)}
}

// prepare makes the shared streams and those of shop, as a worker that has since stopped would have.
func (r *fixture) prepare(backlog int) {
	r.Helper()
	worker, js := r.dispatcher(backlog), r.server.JetStream()
	r.must(worker.makeStreams(r.Context(), js, everyNamespace))
	r.must(worker.makeStreams(r.Context(), js, everyFunction("shop")))
}

func (r *fixture) dispatcher(backlog int) *dispatcher {
	return &dispatcher{Broker: r.broker, Worker: Worker{Backlog: backlog, Replicas: r.replicas}}
}

func (r *fixture) work(backlog, parallelism int) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var working sync.WaitGroup
	working.Go(func() {
		r.broker.Work(ctx, Worker{
			Backlog: backlog, Replicas: r.replicas, Parallelism: parallelism,
			DeadLettered: func(letter *DeadLetter) { r.buried <- letter },
			Postponed:    func(_ *DeadLetter, cause error) { r.postponed <- cause },
			Exists:       func(namespace string) bool { return !strings.HasPrefix(namespace, "gone") },
			Run: func(_ context.Context, call *Call, number int) Outcome {
				answer := make(chan Outcome, 1)
				for pushOrShare := r.attempts; ; pushOrShare = nil {
					select {
					case pushOrShare <- attempt{call, number, answer}:
					case outcome := <-answer:
						return outcome
					case <-ctx.Done():
						return Outcome{RetryAfter: time.Millisecond}
					}
				}
			},
		})
	})
	stop = func() {
		cancel()
		working.Wait()
	}
	r.Cleanup(stop)
	conn := r.server.JetStream().Conn()
	r.eventually(func() error { return prepare(r.Context(), conn, "shop") })
	return stop
}

func (r *fixture) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// newCall is for NAMESPACE/FUNCTION, or for the function f of NAMESPACE.
func newCall(function, body string) *Call {
	namespace, name, _ := strings.Cut(function, "/")
	return &Call{Function: types.NamespacedName{Namespace: namespace, Name: cmp.Or(name, "f")}, Method: http.MethodPost, Target: "/", Body: []byte(body)}
}

func (r *fixture) store(function, body string) *Call {
	r.Helper()
	call := newCall(function, body)
	r.must(r.broker.Store(r.Context(), call))
	return call
}

func receive[T any](r *fixture, from <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		r.Fatalf("no %T came", value)
	}
	return value
}

func (r *fixture) expect(call *Call) attempt {
	r.Helper()
	got := receive(r, r.attempts)
	if got.ID != call.ID {
		r.Fatalf("got an attempt at %q, want one at %q", got.Body, call.Body)
	}
	return got
}

func (r *fixture) eventually(check func() error) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), testTimeout)
	defer cancel()
	for err := check(); err != nil; err = check() {
		if !pause.For(ctx, 20*time.Millisecond) {
			r.Fatal(err)
		}
	}
}

func (r *fixture) awaitWaiting(want uint64) {
	r.Helper()
	js := r.server.JetStream()
	r.eventually(func() error {
		var stored uint64
		streams := js.ListStreams(r.Context())
		for info := range streams.Info() {
			if strings.HasPrefix(info.Config.Name, reserved.CallStream) {
				stored += info.State.Msgs
			}
		}
		if stored != want {
			return fmt.Errorf("%d calls are stored, want %d", stored, want)
		}
		return streams.Err()
	})
}

// finish answers attempts until each of the calls with those IDs has run, and none is stored.
func (r *fixture) finish(waiting map[string]bool) {
	r.Helper()
	for len(waiting) > 0 {
		got := receive(r, r.attempts)
		delete(waiting, got.ID)
		got.answer <- Outcome{}
	}
	r.awaitWaiting(0)
}

func (r *fixture) streamConfig(name string) jetstream.StreamConfig {
	r.Helper()
	stream, err := r.server.JetStream().Stream(r.Context(), name)
	r.must(err)
	return stream.CachedInfo().Config
}

// refuses wants a call to be refused for that cause.
func (r *fixture) refuses(function, body string, want error) {
	r.Helper()
	if err := r.broker.Store(r.Context(), newCall(function, body)); !errors.Is(err, want) || !errors.Is(err, ErrBacklogFull) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

func (r *fixture) deadLetters(namespace string) (letters []*DeadLetter) {
	r.Helper()
	for letter, err := range r.broker.DeadLetters(r.Context(), namespace) {
		r.must(err)
		letters = append(letters, letter)
	}
	return letters
}

// fail stores a call, and has its function refuse it.
func (r *fixture) fail(function, body string) {
	r.Helper()
	r.expect(r.store(function, body)).answer <- Outcome{Failure: &Failure{Status: http.StatusBadRequest}}
}
