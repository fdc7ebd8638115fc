package async

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
)

func TestAccountThatRequiresMaxBytesGetsStreamsThatFitIt(t *testing.T) {
	for limits, want := range map[string]int64{"": 256 << 20, "max_store: 160MB": 10 << 20, "max_store: 1GB, store_max_stream_bytes: 3MB": 3 << 20} {
		t.Run(limits, func(t *testing.T) {
			r := newFixture(t, withAccount(t, "max_bytes_required: true, "+limits)...)
			r.work(10, 1)
			r.fail("shop", "order")
			receive(r, r.buried)
			for _, name := range []string{"simmer-async", "simmer-dead", "simmer-async_shop", "simmer-dead_shop"} {
				if got := r.streamConfig(name).MaxBytes; got != want {
					t.Errorf("%s may hold %d bytes, want %d", name, got, want)
				}
			}
		})
	}
}

func TestStreamThatIsFullOfBytesRefusesAndPushesNothingOut(t *testing.T) {
	r := newFixture(t, withAccount(t, "max_bytes_required: true, store_max_stream_bytes: 100KB")...)
	r.work(10, 1)
	large := strings.Repeat("x", 60<<10)
	r.fail("shop", large)
	r.awaitWaiting(0)
	r.fail("shop", large)
	if got := receive(r, r.postponed); !errors.Is(got, errBytesFull) {
		t.Errorf("got %v, want the dead letters full", got)
	}
	r.refuses("shop", large, errBytesFull)
	r.awaitWaiting(1)
	if got := len(r.deadLetters("shop")); got != 1 {
		t.Errorf("got %d dead letters, want the first", got)
	}
}

func handMade() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "simmer-async_other", Subjects: []string{"simmer.async.calls.other.*"}, Retention: jetstream.WorkQueuePolicy}
}

func TestStreamMadeByHandGetsTheLimitsAndKeepsTheRest(t *testing.T) {
	r := newFixture(t)
	config := handMade()
	config.Description, config.MaxBytes, config.Duplicates = "Ask Ann", 1<<20, time.Hour
	config.Compression, config.Metadata = jetstream.S2Compression, map[string]string{"team": "shop"}
	stream, err := r.server.JetStream().CreateStream(t.Context(), config)
	r.must(err)
	want := stream.CachedInfo().Config
	want.MaxMsgs, want.MaxMsgsPerSubject, want.Discard, want.DiscardNewPerSubject = 50, 10, jetstream.DiscardNew, true
	r.work(10, 1)
	r.eventually(func() error {
		if diff := cmp.Diff(want, r.streamConfig(config.Name)); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
	r.expect(r.store("other", ""))
}

func TestStreamMadeByHandThatCouldLoseCallsIsNeitherChangedNorUsed(t *testing.T) {
	for want, change := range map[string]func(*jetstream.StreamConfig){
		"no max_age":              func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"file storage":            func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"the retention WorkQueue": func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
		"only the subject":        func(c *jetstream.StreamConfig) { c.Subjects = append(c.Subjects, "orders") },
	} {
		t.Run(want, func(t *testing.T) {
			r := newFixture(t)
			js, config := r.server.JetStream(), handMade()
			change(&config)
			stream, err := js.CreateStream(t.Context(), config)
			r.must(err)
			before := stream.CachedInfo().Config
			r.work(10, 1)
			if err := prepare(t.Context(), js.Conn(), "other"); !strings.Contains(fmt.Sprint(err), config.Name+": it exists, and must have "+want) {
				t.Errorf("got %v, want what the stream must have", err)
			}
			r.expect(r.store("other", "in the shared stream"))
			after, err := stream.Info(t.Context())
			r.must(err)
			if diff := cmp.Diff(before, after.Config); diff != "" || after.State.LastSeq != 0 {
				t.Errorf("the stream took %d calls, and its settings differ by %s", after.State.LastSeq, diff)
			}
		})
	}
}

func TestLowerBacklogAppliesAtOnceAndDeletesNothing(t *testing.T) {
	r := newFixture(t)
	r.prepare(3)
	for range 3 {
		r.store("shop", "")
	}
	r.prepare(1)
	r.awaitWaiting(3)
	r.refuses("shop", "", errFunctionFull)
	r.store("shop/g", "")
	r.store("shop/h", "")
	r.refuses("shop/i", "", errNamespaceFull)

	r.prepare(4)
	if config := r.streamConfig("simmer-async_shop"); config.MaxMsgsPerSubject != -1 {
		t.Errorf("got %+v, although two more calls would have passed the broker's limit", config)
	}
	r.prepare(6)
	if config := r.streamConfig("simmer-async_shop"); config.MaxMsgsPerSubject != 6 || config.Description != "" {
		t.Errorf("got %+v, want the limits with the broker again", config)
	}
	r.awaitWaiting(5)
}
