package nats

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/testutil/nodetest"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed/feedtest"
)

func TestMessageBecomesAnEvent(t *testing.T) {
	r := newFixture(t)
	r.spec.Parallelism = 1
	r.publish(`{"n":1}`, nats.Header{"tenant": {"a"}, "X-Simmer-Caller": {"admin"}, "X_Simmer_Caller": {"admin"}, "x_fission_params_id": {"1"}})
	r.publish("2", nats.Header{"content-type": {"text/csv"}, "ce-id": {"own%20id"}, "ce-source": {"/till"}, "ce-type": {"sold"}})
	r.start()
	events := r.awaitEvents(2)
	want := delivery.Event{
		ID: fmt.Sprint("ORDERS-1-", events[0].Time.UnixNano()), Type: "dev.simmer.nats.message", Subject: "orders.new",
		Time: events[0].Time, Body: []byte(`{"n":1}`),
		Header: http.Header{
			"Tenant": {"a"}, "Content-Type": {"application/json"},
			"X-Fission-Mqtrigger-Topic": {"orders.new"}, "X-Fission-Mqtrigger-Resptopic": {""}, "X-Fission-Mqtrigger-Errortopic": {""},
		},
	}
	if diff := cmp.Diff(want, events[0]); diff != "" {
		t.Errorf("a plain message (-want +got):\n%s", diff)
	}
	if e := events[1]; e.ID != "own id" || e.Source != "/till" || e.Type != "sold" || e.Header.Get("Content-Type") != "text/csv" {
		t.Errorf("got %+v, want a CloudEvent to keep its attributes", e)
	}
}

func TestResponsesAndDeadLetters(t *testing.T) {
	r := newFixture(t)
	r.spec.ResponseSubject, r.spec.DeadLetterSubject = "results.done", "results.dead"
	r.sink.Function = func(_ context.Context, event delivery.Event) delivery.Result {
		if strings.HasPrefix(string(event.Body), "bad") {
			return delivery.Result{StatusCode: 422, Reason: api.ReasonFunctionRefused, Message: "no\r\nway"}
		}
		return delivery.Result{StatusCode: 200, Header: http.Header{"Content-Type": {"text/plain"}}, Body: []byte("thanks"), Truncated: string(event.Body) == "verbose"}
	}
	r.start()
	check := func(body string, header nats.Header, subject, wantBody string, want map[string]string) {
		t.Helper()
		r.publish(body, header)
		r.awaitSettled()
		got := r.last(subject)
		if string(got.Data) != wantBody {
			t.Errorf("%.20s: got %.20q on %s, want %.20q", body, got.Data, subject, wantBody)
		}
		for name, value := range want {
			if got.Header.Get(name) != value {
				t.Errorf("%.20s: got the header %q, want %s: %s", body, got.Header, name, value)
			}
		}
	}
	check("good", nil, "results.done", "thanks", map[string]string{"Content-Type": "text/plain", headerStatus: "200", headerSubject: "orders.new"})
	check("bad", nats.Header{"tenant": {"a"}, "X_Simmer_Status": {"200"}, jetstream.ExpectedStreamHeader: {"ORDERS"}}, "results.dead", "bad",
		map[string]string{"tenant": "a", "X_Simmer_Status": "", headerStatus: "422", api.HeaderError: "FunctionRefused", headerMessage: "no way"})
	check("verbose", nil, "results.dead", "verbose", map[string]string{api.HeaderError: "ResponseTooLarge"})
	largest := "bad" + strings.Repeat(".", int(r.js.Conn().MaxPayload())-len("bad"))
	check(largest, nil, "results.dead", largest, nil)
}

func TestResponseReachesAPlainSubscriber(t *testing.T) {
	r := newFixture(t)
	r.spec.ResponseSubject = "unstored"
	listener, err := r.js.Conn().SubscribeSync("unstored")
	r.must(err)
	r.publish("1", nil)
	r.start()
	_, err = listener.NextMsg(90 * time.Second)
	r.must(err)
	r.awaitSettled()
}

func TestMessageStaysUntilItsDeadLetterIsStored(t *testing.T) {
	t.Parallel()
	for name, limited := range map[string]jetstream.StreamConfig{
		"full stream":    {MaxBytes: 1, Discard: jetstream.DiscardNew},
		"small messages": {MaxMsgSize: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t)
			limited.Name, limited.Subjects = "RESULTS", []string{"results.>"}
			_, err := r.js.UpdateStream(t.Context(), limited)
			r.must(err)
			r.spec.DeadLetterSubject = "results.dead"
			r.sink.Function = func(context.Context, delivery.Event) delivery.Result {
				return delivery.Result{Reason: api.ReasonFunctionError}
			}
			r.publish("order", nil)
			r.start()
			r.await("publishing fails again", func() bool { return strings.Count(fmt.Sprint(r.sink.Seen().Warnings), "PublishFailed") > 2 })
			r.await("the message is held", func() bool { return r.consumer().NumAckPending == 1 })
			limited.MaxBytes, limited.MaxMsgSize = -1, -1
			_, err = r.js.UpdateStream(t.Context(), limited)
			r.must(err)
			r.awaitSettled()
			if got, calls := r.last("results.dead"), len(r.sink.Seen().Events); string(got.Data) != "order" || calls != 1 {
				t.Errorf("got the dead letter %q after %d calls, want order after 1", got.Data, calls)
			}
		})
	}
}

func TestParallelismIsBoundedAndInterruptedMessagesReturn(t *testing.T) {
	r := newFixture(t)
	r.spec.Parallelism = 3
	r.sink.Function = func(ctx context.Context, _ delivery.Event) delivery.Result {
		<-ctx.Done()
		return delivery.Result{Reason: api.ReasonInterrupted}
	}
	for i := range 10 {
		r.publish(strconv.Itoa(i), nil)
	}
	stop := r.start()
	first := r.awaitEvents(3)
	r.await("the rest wait in the stream", func() bool { return r.consumer().NumPending == 7 })
	stop()
	if got := len(r.sink.Seen().Events); got != 3 {
		t.Errorf("got %d calls at once, want 3", got)
	}

	r.sink = &feedtest.Sink{}
	r.start()
	r.awaitSettled()
	ids := map[string]bool{}
	for _, event := range r.sink.Seen().Events {
		ids[event.ID] = true
	}
	if len(ids) != 10 || !ids[first[0].ID] {
		t.Errorf("got %v, want 10 IDs with %s among them", ids, first[0].ID)
	}
}

type touchedMessage struct {
	jetstream.Msg
	touched atomic.Int64
}

func (m *touchedMessage) InProgress() error {
	m.touched.Store(time.Now().UnixNano())
	return nil
}

func TestMessageIsKeptThroughALongCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		message := &touchedMessage{}
		defer async.KeepInProgress(message, progressInterval)()
		time.Sleep(time.Hour + time.Second)
		if silence := time.Since(time.Unix(0, message.touched.Load())); silence > ackWait/2 {
			t.Errorf("the server has heard nothing for %s, and resends after %s", silence, ackWait)
		}
	})
}

func TestConsumingOutlivesARestart(t *testing.T) {
	r := newFixture(t)
	r.start()
	r.awaitState("Ready")
	r.server.Stop()
	r.awaitState("BrokerUnreachable")
	r.server.Restart()
	r.awaitState("Ready")
	r.js = r.server.JetStream(nats.Token("right"))
	r.publish("1", nil)
	r.awaitEvents(1)
}

func TestConsumingResumesSoonAfterTheServersNodeFreezes(t *testing.T) {
	r := newFixture(t)
	node := nodetest.Before(t, strings.TrimPrefix(r.server.URL, "nats://"))
	r.trigger.Spec.NATS.URL = "nats://" + node.Address
	r.start()
	r.awaitState("Ready")
	node.Freeze()
	node.Replace()
	frozen := time.Now()
	r.awaitState("BrokerUnreachable")
	r.publish("1", nil)
	r.awaitEvents(1)
	if took := time.Since(frozen); took > 20*time.Second {
		t.Errorf("a message arrived %s after the freeze, want at most 20s", took)
	}
}

func TestDeletedConsumerIsMadeAgain(t *testing.T) {
	r := newFixture(t)
	r.start()
	r.awaitState("Ready")
	// The server can fail to delete a consumer whose state it is writing, so this one has none.
	r.must(r.js.DeleteConsumer(t.Context(), "ORDERS", "simmer_shop_new_orders"))
	r.publish("1", nil)
	r.awaitSettled()
}

func TestProblemsAreNamedUntilTheyAreFixed(t *testing.T) {
	r := newFixture(t)
	var denied atomic.Bool
	r.connector.Reach = func(string, string) policy.Reach {
		if denied.Load() {
			return policy.Denied
		}
		return policy.Unlisted
	}
	r.must(r.secrets.Delete(t.Context(), secret("")))
	r.must(r.js.DeleteStream(t.Context(), "ORDERS"))
	r.start()
	r.awaitState("SecretNotFound")
	r.must(r.secrets.Create(t.Context(), secret("wrong")))
	r.awaitState("BrokerRefused")
	r.must(r.secrets.Update(t.Context(), secret("right")))
	r.awaitState("StreamNotFound")
	r.stream("ORDERS", "orders.>")
	r.awaitState("Ready")
	denied.Store(true)
	r.awaitState("PolicyViolation")
}

func TestChangedSecretIsTakenUp(t *testing.T) {
	r := newFixture(t)
	r.start()
	r.awaitState("Ready")
	r.must(r.secrets.Update(t.Context(), secret("wrong")))
	r.awaitState("BrokerRefused")
}

func TestStreamOfAsyncCallsIsNotReachedByAWildcard(t *testing.T) {
	r := newFixture(t)
	r.stream(reserved.CallStream+"_bank", reserved.SubjectPrefix+"calls.>")
	r.spec.Subject = "*.async.>"
	r.must(r.js.DeleteStream(t.Context(), "ORDERS"))
	r.must(r.js.DeleteStream(t.Context(), "RESULTS"))
	r.start()
	r.awaitState("Forbidden")
}

func TestTriggerDoesNotFeedItself(t *testing.T) {
	r := newFixture(t)
	r.spec.Stream, r.spec.Subject, r.spec.DeadLetterSubject = "ORDERS", "", "orders.dead"
	r.start()
	r.awaitState(`InvalidTrigger: the stream "ORDERS" also holds "orders.dead"`)
}

func TestConsumerOfTheUsersKeepsItsStart(t *testing.T) {
	r := newFixture(t)
	r.publish("old", nil)
	_, err := r.js.CreateOrUpdateConsumer(t.Context(), "ORDERS", jetstream.ConsumerConfig{Durable: "mine", DeliverPolicy: jetstream.DeliverNewPolicy, MaxDeliver: 3})
	r.must(err)
	r.spec.Consumer = "mine"
	r.start()
	r.awaitState("Ready")
	r.publish("new", nil)
	if got := r.awaitEvents(1)[0].Body; string(got) != "new" {
		t.Errorf("got %q, want only what is new", got)
	}
}
