package asyncstore

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/internal/testutil/natstest"
	"simmer.dev/simmer/router/internal/proxy"
)

func TestThereIsNoStoreWithoutABroker(t *testing.T) {
	if store := Open(t.Context(), async.Config{}, 1); store != nil {
		t.Errorf("got %#v", store)
	}
}

func TestCallerIsToldWhyACallIsRefused(t *testing.T) {
	server := natstest.Start(t, "127.0.0.1")
	if _, err := server.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{
		Name: reserved.CallStream + "_shop", Subjects: []string{reserved.SubjectPrefix + "calls.shop.*"}, Retention: jetstream.WorkQueuePolicy,
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	}); err != nil {
		t.Fatal(err)
	}
	store := Open(t.Context(), async.Config{URL: server.URL}, 1<<30)
	call := &proxy.AsyncCall{Function: types.NamespacedName{Namespace: "shop", Name: "cart"}}
	if id, err := store.Store(t.Context(), call); id == "" || err != nil {
		t.Fatalf("got the ID %q and %v", id, err)
	}
	for size, want := range map[int]api.Reason{1: api.ReasonBacklogFull, 1 << 20: api.ReasonBodyTooLarge} {
		call.Body = make([]byte, size)
		_, err := store.Store(t.Context(), call)
		if refusal, ok := errors.AsType[*slots.Refusal](err); !ok || refusal.Reason != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
