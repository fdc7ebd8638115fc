package nats

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/triggers/internal/delivery"
)

// retain makes ORDERS anew, and has the function refuse the messages "bad" until it is fixed.
func (r *fixture) retain(retention jetstream.RetentionPolicy) (orders jetstream.Stream, fixed *atomic.Bool) {
	r.must(r.js.DeleteStream(r.t.Context(), "ORDERS"))
	orders, err := r.js.CreateStream(r.t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}, Retention: retention})
	r.must(err)
	fixed = &atomic.Bool{}
	r.spec.Parallelism = 1
	r.sink.Function = func(_ context.Context, event delivery.Event) delivery.Result {
		if string(event.Body) == "bad" && !fixed.Load() {
			return delivery.Result{StatusCode: 422, Reason: api.ReasonFunctionRefused}
		}
		return delivery.Result{}
	}
	return orders, fixed
}

func (r *fixture) awaitStored(stream jetstream.Stream, stored uint64, kept int32) {
	r.t.Helper()
	r.await(fmt.Sprintf("%d messages are stored and %d kept", stored, kept), func() bool {
		info, err := stream.Info(r.t.Context())
		return err == nil && info.State.Msgs == stored && r.sink.Status().KeptMessages == kept
	})
}

func (r *fixture) publishAll(bodies string) {
	for body := range strings.FieldsSeq(bodies) {
		r.publish(body, nil)
	}
}

func TestMessageWithNoStoredDeadLetterStaysAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		retention   jetstream.RetentionPolicy
		deadLetters string
	}{
		"work queue":                 {jetstream.WorkQueuePolicy, ""},
		"interest":                   {jetstream.InterestPolicy, ""},
		"a subject in no stream":     {jetstream.WorkQueuePolicy, "unstored"},
		"a stream that discards all": {jetstream.WorkQueuePolicy, "unwanted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t)
			orders, fixed := r.retain(tc.retention)
			_, err := r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "UNWANTED", Subjects: []string{"unwanted"}, Retention: jetstream.InterestPolicy})
			r.must(err)
			r.spec.DeadLetterSubject = tc.deadLetters
			stop := r.start()
			r.awaitState("Ready")
			r.publishAll("bad bad good bad good")
			r.awaitEvents(5)
			r.awaitStored(orders, 3, 3)
			if seen := r.sink.Seen(); len(seen.Events) != 5 || !strings.HasPrefix(seen.Warnings[0], `MessageKept: message 1 stays in the stream "ORDERS"`) {
				t.Errorf("got %d calls and the warnings %q", len(seen.Events), seen.Warnings)
			}

			stop()
			fixed.Store(true)
			r.start()
			r.awaitStored(orders, 0, 0)
			if seen := r.sink.Seen(); len(seen.Events) != 8 || seen.Once != 3 {
				t.Errorf("got %d calls, %d of them with one attempt; want 8 and 3", len(seen.Events), seen.Once)
			}
		})
	}
}

func TestKeptMessageOutlivesTheServerAndGoesToADeadLetterSubjectThatIsAdded(t *testing.T) {
	r := newFixture(t)
	orders, _ := r.retain(jetstream.WorkQueuePolicy)
	progress, err := r.js.Conn().SubscribeSync("$JS.ACK.>")
	r.must(err)
	stop := r.start()
	r.publishAll("bad")
	r.awaitStored(orders, 1, 1)
	r.await("the server is told that it is in progress", func() bool {
		answer, err := progress.NextMsg(progressInterval)
		return err == nil && string(answer.Data) == replyInProgress
	})

	r.server.Restart()
	r.js = r.server.JetStream(nats.Token("right"))
	orders, err = r.js.Stream(t.Context(), "ORDERS")
	r.must(err)
	r.publishAll("good")
	if got := string(r.awaitEvents(2)[1].Body); got != "good" {
		t.Errorf("the second call is for %q", got)
	}
	r.awaitStored(orders, 1, 1)

	stop()
	r.spec.DeadLetterSubject = "results.dead"
	r.start()
	r.awaitStored(orders, 0, 0)
	if got := string(r.last("results.dead").Data); got != "bad" {
		t.Errorf("got the dead letter %q", got)
	}
}

func TestStreamWithLimitsNeedsNoKeeping(t *testing.T) {
	r := newFixture(t)
	orders, _ := r.retain(jetstream.LimitsPolicy)
	r.publishAll("bad good")
	r.start()
	r.awaitSettled()
	r.awaitStored(orders, 2, 0)
}

func TestTriggerStopsRatherThanKeepTooManyMessages(t *testing.T) {
	r := newFixture(t)
	orders, _ := r.retain(jetstream.WorkQueuePolicy)
	r.connector.budgets.kept.TryAcquire("shop", namespaceKept-1)
	r.publishAll("bad bad good")
	r.start()
	r.awaitState("OverBudget")
	r.awaitStored(orders, 3, 1)
	r.connector.budgets.kept.Release("shop", 1)
	r.awaitStored(orders, 2, 2)
	r.awaitState("Ready")
}
