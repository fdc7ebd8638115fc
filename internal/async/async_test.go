package async

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/testutil/natstest"
)

func TestCallArrivesByteForByteButForItsCredentials(t *testing.T) {
	r := newFixture(t)
	r.work(10, 1)
	kept := http.Header{
		"Accept": {"a", "b"}, "X-Name": {"Zo\xeb"}, "X-Empty": {""}, "Idempotency-Key": {"1"},
		"X-Fission-Params-Token": {"7"}, api.HeaderCaller: {"shop"},
	}
	call := &Call{
		Function: types.NamespacedName{Namespace: "shop", Name: "cart.v2"}, Method: "PURGE", Target: "/a%2Fb?q=\xff", Host: "shop.example:80",
		Header: kept.Clone(), Body: []byte("\r\n\r\n\x00\xff"),
	}
	for _, name := range []string{
		"Authorization", "Cookie", "X-Api-Key", "X_api_key", "X-Gitlab-Token", "X-Hub-Signature", "X-Hub-Signature-256", "X-Slack-Signature",
	} {
		call.Header[name] = []string{"sesame"}
	}
	r.must(r.broker.Store(t.Context(), call))

	got := r.expect(call)
	call.Header = kept
	if diff := cmp.Diff(call, got.Call); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	stream, err := r.server.JetStream().Stream(t.Context(), reserved.CallStream+"_shop")
	r.must(err)
	stored, err := stream.GetMsg(t.Context(), 1)
	r.must(err)
	if text := fmt.Sprint(stored.Header, string(stored.Data)); strings.Contains(text, "sesame") {
		t.Errorf("the broker has a credential: %s", text)
	}
	got.answer <- Outcome{}
	r.awaitWaiting(0)
}

func TestCallThatIsGivenUpCanBeReadAndRetried(t *testing.T) {
	r := newFixture(t)
	r.work(10, 1)
	call := r.store("shop", "order")
	r.expect(call).answer <- Outcome{RetryAfter: time.Millisecond}
	second := r.expect(call)
	second.answer <- Outcome{Failure: &Failure{500, api.ReasonFunctionError, "no\r\nSimmer-Id: other" + strings.Repeat(" ", 1<<20)}}
	receive(r, r.buried)
	r.awaitWaiting(0)

	letters := r.deadLetters("shop")
	want := []*DeadLetter{{Call: second.Call, Failure: Failure{500, api.ReasonFunctionError, "no Simmer-Id: other …"}, Attempts: 2}}
	if diff := cmp.Diff(want, letters, cmpopts.IgnoreFields(DeadLetter{}, "Time", "stream", "sequence")); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
	if others := r.deadLetters("other"); len(others) > 0 {
		t.Errorf("another namespace has %d dead letters", len(others))
	}
	r.must(r.broker.Retry(t.Context(), letters[0]))
	if again := r.expect(call); again.number != 1 || len(r.deadLetters("shop")) > 0 {
		t.Errorf("the retry is attempt %d, and leaves %d dead letters", again.number, len(r.deadLetters("shop")))
	}
}

func TestCallDoesNotRunAgainWhileItsDeadLetterIsRefused(t *testing.T) {
	r := newFixture(t)
	r.work(10, 2)
	first := r.expect(r.store("shop", "order"))
	js := r.server.JetStream()
	limitLetters := func(bytes int32) {
		stream, err := js.Stream(t.Context(), reserved.DeadStream+"_shop")
		r.must(err)
		config := stream.CachedInfo().Config
		config.MaxMsgSize = bytes
		_, err = js.UpdateStream(t.Context(), config)
		r.must(err)
	}
	offered, verdicts := make(chan *nats.Msg, 100), make(chan *nats.Msg, 100)
	for subject, to := range map[string]chan *nats.Msg{deadSubject + "shop.f": offered, "$JS.ACK.>": verdicts} {
		_, err := js.Conn().ChanSubscribe(subject, to)
		r.must(err)
	}
	limitLetters(1)

	first.answer <- Outcome{Failure: &Failure{Status: 400}}
	receive(r, offered)
	receive(r, offered)
	if got := string(receive(r, verdicts).Data); got != "+WPI" {
		t.Errorf("the broker is told %q, want that the work is in progress", got)
	}
	limitLetters(-1)
	if letter := receive(r, r.buried); letter.Attempts != 1 {
		t.Errorf("the call ran %d times", letter.Attempts)
	}
	r.awaitWaiting(0)
}

func TestFloodNeitherRefusesNorHoldsUpAnotherFunction(t *testing.T) {
	r := newFixture(t)
	r.work(3, 1)
	stuck := r.expect(r.store("busy/flooded", "1"))
	second, _ := r.store("busy/flooded", "2"), r.store("busy/flooded", "3")
	if err := r.broker.Store(t.Context(), newCall("busy/flooded", "4")); !errors.Is(err, errFunctionFull) {
		t.Fatalf("got %v, want a full backlog", err)
	}
	r.expect(r.store("busy/quiet", "5")).answer <- Outcome{}

	stuck.answer <- Outcome{}
	r.expect(second)
	r.eventually(func() error { return r.broker.Store(t.Context(), newCall("busy/flooded", "6")) })
}

func TestNamespaceCannotFillTheBrokerWithManyFunctions(t *testing.T) {
	r := newFixture(t)
	r.work(1, 1)
	for i := range namespaceBacklogs {
		r.expect(r.store(fmt.Sprint("busy/", i), ""))
	}
	if err := r.broker.Store(t.Context(), newCall("busy/last", "")); !errors.Is(err, errNamespaceFull) {
		t.Errorf("got %v, want the namespace's backlog full", err)
	}
	r.expect(r.store("quiet", ""))
}

func TestBusyFunctionsLeaveAnotherItsFirstPermit(t *testing.T) {
	r := newFixture(t)
	const calls = namespacePermits + 10
	r.work(calls, calls)
	for range calls {
		r.store("shop/busy", "")
	}
	for range 1 + namespacePermits {
		receive(r, r.attempts)
	}
	r.expect(r.store("shop/quiet", "quiet"))
}

func TestBusyNamespacesLeaveAnotherAPermit(t *testing.T) {
	r := newFixture(t)
	r.work(namespacePermits, 1)
	for free := totalPermits; free > 1; {
		places := min(namespacePermits, free/2)
		for function := range places {
			r.expect(r.store(fmt.Sprintf("busy%d/%d", free, function), ""))
		}
		free -= places
	}
	r.expect(r.store("shop/quiet", "quiet"))
}

func TestCallThatWaitsForARetryHoldsUpNoOther(t *testing.T) {
	r := newFixture(t)
	r.work(10, 1)
	r.expect(r.store("shop", "1")).answer <- Outcome{RetryAfter: time.Hour}
	r.expect(r.store("shop", "2"))
}

func TestNoDeadLetterIsPushedOutAndNoCallIsLostForWantOfRoom(t *testing.T) {
	r := newFixture(t)
	r.work(2, 1)
	for i, function := range []string{"shop/quiet", "shop/busy", "shop/busy"} {
		r.fail(function, fmt.Sprint(i))
		r.awaitWaiting(0)
	}
	r.fail("shop/busy", "3")
	if got := receive(r, r.postponed); !errors.Is(got, errDeadLettersFull) {
		t.Errorf("got %v, want the function's dead letters full", got)
	}
	r.expect(r.store("shop/busy", "good")).answer <- Outcome{}
	r.fail("shop/quiet", "4")
	r.awaitWaiting(1)
	var got []string
	for _, letter := range r.deadLetters("shop") {
		got = append(got, string(letter.Body))
	}
	if diff := cmp.Diff([]string{"0", "1", "2", "4"}, got); diff != "" {
		t.Errorf("dead letters (-want +got):\n%s", diff)
	}
}

func TestNamespaceThatCanHaveNoStreamsKeepsItsDeadLettersInTheSharedOne(t *testing.T) {
	// There is room for the shared streams and those of shop.
	r := newFixture(t, withAccount(t, "max_streams: 4")...)
	r.work(10, 1)
	var want []string
	for i := range 10 {
		want = append(want, fmt.Sprint(i))
		r.fail("late", want[i])
		r.awaitWaiting(0)
	}
	last := r.expect(r.store("late", "one too many"))
	released{r, r.server.JetStream()}.startWorker()
	last.answer <- Outcome{Failure: &Failure{Status: 400}}
	if got := receive(r, r.postponed); !errors.Is(got, errNamespaceDeadLettersFull) {
		t.Errorf("got %v, want the namespace's dead letters full", got)
	}
	r.expect(r.store("late", "good")).answer <- Outcome{}
	var got []string
	for _, letter := range r.deadLetters("late") {
		got = append(got, string(letter.Body))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("dead letters (-want +got):\n%s", diff)
	}
}

func TestUpdateOfAStreamThatFailsIsTriedAgain(t *testing.T) {
	r := newFixture(t)
	js := r.server.JetStream()
	r.must(r.dispatcher(5).makeStreams(t.Context(), js, everyFunction("other")))
	r.must(js.DeleteStream(t.Context(), reserved.DeadStream+"_other"))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "obstacle", Subjects: []string{deadSubject + "other.f"}})
	r.must(err)
	tries := make(chan *nats.Msg, 100)
	_, err = js.Conn().ChanSubscribe("$JS.API.STREAM.CREATE."+reserved.DeadStream+"_other", tries)
	r.must(err)
	r.must(js.Conn().Flush())
	r.work(10, 1)
	receive(r, tries)
	receive(r, tries)
	r.must(js.DeleteStream(t.Context(), "obstacle"))
	r.eventually(func() error {
		stream, err := js.Stream(t.Context(), reserved.CallStream+"_other")
		r.must(err)
		if got := stream.CachedInfo().Config.MaxMsgsPerSubject; got != 10 {
			return fmt.Errorf("the backlog is %d, want 10", got)
		}
		return nil
	})
}

func TestOnlyTheEmptyStreamsOfANamespaceThatHasGoneAreDeleted(t *testing.T) {
	r := newFixture(t)
	stop := r.work(10, 1)
	r.fail("gone-with-letters", "")
	r.expect(r.store("gone", "")).answer <- Outcome{}
	r.awaitWaiting(0)
	stop()
	r.work(10, 1)
	js := r.server.JetStream()
	r.eventually(func() error {
		var got []string
		for name := range js.StreamNames(t.Context()).Name() {
			got = append(got, name)
		}
		want := []string{"simmer-async", "simmer-async_gone-with-letters", "simmer-async_shop", "simmer-dead", "simmer-dead_gone-with-letters", "simmer-dead_shop"}
		if !slices.Equal(got, want) {
			return fmt.Errorf("got the streams %q, want %q", got, want)
		}
		return nil
	})
}

func TestIdleConsumersDoNotPileUp(t *testing.T) {
	r := newFixture(t)
	r.prepare(10)
	stream, err := r.server.JetStream().Stream(t.Context(), reserved.CallStream+"_shop")
	r.must(err)
	for i := range maxIdleConsumers + 1 {
		_, err := stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: fmt.Sprint(i), FilterSubject: fmt.Sprint(callSubject, "shop.", i)})
		r.must(err)
	}
	r.work(10, 1)
	r.eventually(func() error {
		info, err := stream.Info(t.Context())
		if err == nil && info.State.Consumers > maxIdleConsumers {
			return fmt.Errorf("there are %d consumers", info.State.Consumers)
		}
		return err
	})
	r.expect(r.store("shop/0", ""))
}

func TestStoredCallsOutliveTheBrokerAndALowerBacklog(t *testing.T) {
	r := newFixture(t)
	r.prepare(100)
	waiting := map[string]bool{}
	for i := range 100 {
		waiting[r.store("shop", fmt.Sprint(i)).ID] = true
	}
	r.server.Restart()
	r.work(10, 8)
	r.finish(waiting)
}

func TestStoppedWorkerHandsItsCallsBack(t *testing.T) {
	r := newFixture(t)
	stop := r.work(10, 1)
	call := r.store("shop", "1")
	r.expect(call)
	stop()
	r.work(10, 1)
	r.expect(call)
}

func TestCallOfAWorkerThatDiedRunsAgain(t *testing.T) {
	r := newFixture(t)
	r.prepare(10)
	call := r.store("shop", "1")
	consumer, err := r.server.JetStream().CreateOrUpdateConsumer(t.Context(), reserved.CallStream+"_shop",
		jetstream.ConsumerConfig{Durable: "f", FilterSubject: callSubject + "shop.f", AckWait: 100 * time.Millisecond})
	r.must(err)
	_, err = consumer.Next(jetstream.FetchMaxWait(testTimeout))
	r.must(err)
	r.work(10, 1)
	if got := r.expect(call); got.number < 2 {
		t.Errorf("got attempt %d, want the lost one counted", got.number)
	}
}

func TestBrokerIsToldThatALongCallIsRunning(t *testing.T) {
	r := newFixture(t)
	verdicts := make(chan *nats.Msg, 100)
	_, err := r.server.JetStream().Conn().ChanSubscribe("$JS.ACK.>", verdicts)
	r.must(err)
	r.work(10, 1)
	r.expect(r.store("shop", "1"))
	if got := string(receive(r, verdicts).Data); got != "+WPI" {
		t.Errorf("the broker is told %q, want that the work is in progress", got)
	}
}

func TestWorkerMakesTheStreamsThatTheBrokerHasLost(t *testing.T) {
	r := newFixture(t)
	r.work(10, 1)
	r.expect(r.store("shop", "1")).answer <- Outcome{}
	r.awaitWaiting(0)
	r.must(r.server.JetStream().DeleteStream(t.Context(), reserved.CallStream+"_shop"))
	second := r.expect(r.store("shop", "2"))

	r.must(r.server.JetStream().DeleteStream(t.Context(), reserved.DeadStream+"_shop"))
	second.answer <- Outcome{Failure: &Failure{Status: 400}}
	receive(r, r.buried)
}

func TestNothingIsAcceptedThatTheBrokerDoesNotHold(t *testing.T) {
	r := newFixture(t)
	r.prepare(10)
	if err := r.broker.Store(t.Context(), newCall("shop", strings.Repeat("x", 1<<20-100))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a call with no room for its failure: got %v", err)
	}
	r.server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := r.broker.Store(ctx, newCall("shop", "refused")); err == nil {
		t.Error("a call was accepted with no broker")
	}
	r.server.Restart()
	r.eventually(func() error { return r.broker.Store(t.Context(), newCall("shop", "accepted")) })
	r.work(10, 1)
	if got := receive(r, r.attempts); string(got.Body) != "accepted" {
		t.Errorf("the first call to run is %q", got.Body)
	}
}

func TestCredentialsAreReadAgainUntilTheyWork(t *testing.T) {
	t.Parallel()
	r, dir := &fixture{T: t}, t.TempDir()
	r.must(os.Mkdir(filepath.Join(dir, "..data"), 0o700))
	r.must(os.WriteFile(filepath.Join(dir, "token"), []byte("stale"), 0o600))
	broker := Connect(t.Context(), Config{URL: natstest.Start(t, "127.0.0.1", "--auth", "sesame").URL, Credentials: dir})
	r.eventually(func() error {
		if err := broker.connection.Load().err; !strings.Contains(strings.ToLower(fmt.Sprint(err)), "authorization") {
			return errors.Join(errors.New("want the token refused"), err)
		}
		return nil
	})
	r.must(os.WriteFile(filepath.Join(dir, "token"), []byte("sesame"), 0o600))
	r.eventually(func() error { return broker.connection.Load().err })
}
