package async

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A released does to the broker what the routers and workers of the first release do.
// It spells out their names and formats, so that no change to this package can alter them.
type released struct {
	*fixture
	js jetstream.JetStream
}

// startWorker does what a worker does on each new connection, and returns the consumer of shop.
func (r released) startWorker() jetstream.Consumer {
	r.Helper()
	for _, config := range []jetstream.StreamConfig{
		{Name: "simmer-dead", Subjects: []string{"simmer.async.dead.*"}, MaxAge: 14 * 24 * time.Hour, MaxMsgsPerSubject: 10},
		{
			Name: "simmer-async", Subjects: []string{"simmer.async.calls.*"}, Retention: jetstream.WorkQueuePolicy,
			Discard: jetstream.DiscardNew, DiscardNewPerSubject: true, MaxMsgsPerSubject: 10,
		},
	} {
		config.Replicas = r.replicas
		_, err := r.js.CreateOrUpdateStream(r.Context(), config)
		r.must(err)
	}
	consumer, err := r.js.CreateOrUpdateConsumer(r.Context(), "simmer-async", jetstream.ConsumerConfig{
		Durable: "shop", FilterSubject: "simmer.async.calls.shop", AckWait: 30 * time.Second, InactiveThreshold: 48 * time.Hour, MaxAckPending: -1,
	})
	r.must(err)
	return consumer
}

// publish stores in "calls" or "dead" a call whose body is its ID.
func (r released) publish(kind, id string) *Call {
	r.Helper()
	header := nats.Header{"Simmer-Id": {id}, "Simmer-Function": {"f"}, "Simmer-Accepted": {"2026-01-02T03:04:05Z"}}
	if kind == "dead" {
		header.Set("Simmer-Attempts", "3")
		header.Set("Simmer-Status", "500")
	}
	_, err := r.js.PublishMsg(r.Context(), &nats.Msg{
		Subject: "simmer.async." + kind + ".shop", Header: header, Data: []byte("POST / HTTP/1.1\r\nHost: \r\n\r\n" + id),
	})
	r.must(err)
	return &Call{ID: id, Body: []byte(id)}
}

func TestRollingUpgradeLosesNoCallAndNoDeadLetter(t *testing.T) {
	testRollingUpgrade(newFixture(t))
}

func testRollingUpgrade(r *fixture) {
	t := r.T
	old := released{r, r.server.JetStream()}
	consumer := old.startWorker()
	next := func(want string) jetstream.Msg {
		t.Helper()
		message, err := consumer.Next(jetstream.FetchMaxWait(testTimeout))
		r.must(err)
		if got := message.Headers().Get("Simmer-Id"); got != want {
			t.Fatalf("the old worker got %s, want %s", got, want)
		}
		return message
	}
	old.publish("dead", "old letter")

	// A new router, while all workers are old.
	r.must(next(r.store("shop", "early").ID).DoubleAck(t.Context()))

	// An old worker hands a call back, and a new one goes on counting its attempts.
	waiting := old.publish("calls", "waiting")
	r.must(next(waiting.ID).Nak())
	r.work(10, 1)
	second := r.expect(waiting)
	if second.number != 2 || string(second.Body) != "waiting" {
		t.Errorf("got attempt %d at %q, want the second at the whole call", second.number, second.Body)
	}
	second.answer <- Outcome{Failure: &Failure{Status: 400}}
	r.awaitWaiting(0)

	// An old worker that reconnects writes its streams' settings again, and an old router still publishes.
	running := r.expect(r.store("shop", "new"))
	old.startWorker()
	r.expect(old.publish("calls", "late")).answer <- Outcome{}
	running.answer <- Outcome{}
	r.awaitWaiting(0)

	letters := r.deadLetters("shop")
	got := map[string]int{}
	for _, letter := range letters {
		got[string(letter.Body)] = letter.Attempts
	}
	if diff := cmp.Diff(map[string]int{"old letter": 3, "waiting": 2}, got); diff != "" {
		t.Fatalf("dead letters and their attempts (-want +got):\n%s", diff)
	}
	r.must(r.broker.Retry(t.Context(), letters[0]))
	r.expect(letters[0].Call)
	if left := r.deadLetters("shop"); len(left) != 1 || left[0].ID != waiting.ID {
		t.Errorf("%d dead letters are left, want only the one that was not retried", len(left))
	}
}
