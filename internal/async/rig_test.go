package async

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/internal/natstest"
	"simmer.dev/simmer/internal/pause"
)

// patience is used up only by a test that fails. It outlasts two ackWaits.
const patience = 2 * time.Minute

// A rig is a real broker, and a worker whose every attempt the test answers.
type rig struct {
	*testing.T
	server   *natstest.Server
	broker   *Broker
	attempts chan attempt
	buried   chan *DeadLetter
}

type attempt struct {
	*Call
	number int
	answer chan<- Outcome
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	server := natstest.Start(t, "127.0.0.1")
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	return &rig{t, server, Connect(ctx, Config{URL: server.URL}), make(chan attempt), make(chan *DeadLetter, 100)}
}

// prepare makes the streams, as a worker that has since stopped would have.
func (r *rig) prepare(backlog int) {
	r.Helper()
	_, err := (&Worker{Backlog: backlog, Replicas: 1}).makeStreams(r.Context(), r.server.JetStream())
	r.must(err)
}

func (r *rig) work(backlog, parallelism int) (stop func()) {
	r.prepare(backlog)
	ctx, cancel := context.WithCancel(r.Context())
	var working sync.WaitGroup
	working.Go(func() {
		r.broker.Work(ctx, Worker{
			Backlog: backlog, Replicas: 1, Parallelism: parallelism,
			Buried: func(letter *DeadLetter) { r.buried <- letter },
			Run: func(_ context.Context, call *Call, number int) Outcome {
				answer := make(chan Outcome, 1)
				for offer := r.attempts; ; offer = nil {
					select {
					case offer <- attempt{call, number, answer}:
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
	return stop
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newCall(namespace, body string) *Call {
	return &Call{Function: types.NamespacedName{Namespace: namespace, Name: "f"}, Method: http.MethodPost, Target: "/", Body: []byte(body)}
}

func (r *rig) store(namespace, body string) *Call {
	r.Helper()
	call := newCall(namespace, body)
	r.must(r.broker.Store(r.Context(), call))
	return call
}

func receive[T any](r *rig, from <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		r.Fatalf("no %T came", value)
	}
	return value
}

func (r *rig) expect(call *Call) attempt {
	r.Helper()
	got := receive(r, r.attempts)
	if got.ID != call.ID {
		r.Fatalf("got an attempt at %q, want one at %q", got.Body, call.Body)
	}
	return got
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for err := check(); err != nil; err = check() {
		if !pause.For(ctx, 20*time.Millisecond) {
			r.Fatal(err)
		}
	}
}

func (r *rig) awaitWaiting(want uint64) {
	r.Helper()
	js := r.server.JetStream()
	r.eventually(func() error {
		stream, err := js.Stream(r.Context(), CallStream)
		if err == nil && stream.CachedInfo().State.Msgs != want {
			err = fmt.Errorf("%d calls are stored, want %d", stream.CachedInfo().State.Msgs, want)
		}
		return err
	})
}

func (r *rig) deadLetters(namespace string) (letters []*DeadLetter) {
	r.Helper()
	for letter, err := range r.broker.DeadLetters(r.Context(), namespace) {
		r.must(err)
		letters = append(letters, letter)
	}
	return letters
}
