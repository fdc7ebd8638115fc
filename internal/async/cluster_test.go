package async

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/testutil/natstest"
)

func TestReplicasOfAFullStreamHoldTheSameCalls(t *testing.T) {
	t.Parallel()
	testReplicas(t, "nats-server")
}

// testReplicas has a server catch up from a snapshot of a full stream. The calls that were refused after
// the snapshot then find room on that server, since those in the snapshot have run.
func testReplicas(t *testing.T, program string) {
	const backlog, name = 10, "simmer-async_shop"
	servers := natstest.StartCluster(t, program)
	r := fixtureOn(t, servers...)
	// Its requests time out soon, and a stream that is choosing its leader answers none.
	js, err := r.broker.jetStream(t.Context())
	r.must(err)
	r.eventually(func() error { return r.dispatcher(backlog).makeStreams(t.Context(), js, everyFunction("shop")) })
	stream, err := js.Stream(t.Context(), name)
	r.must(err)
	consumer, err := newQueueRunner(r.dispatcher(backlog), queue{"shop", "f"}).consumer(t.Context())
	r.must(err)
	// offer stores calls at once, wants room of them accepted, and returns their IDs.
	offer := func(calls, room int) (accepted []string) {
		var mu sync.Mutex
		var storing sync.WaitGroup
		for range calls {
			storing.Go(func() {
				call := newCall("shop", "")
				err := r.broker.Store(t.Context(), call)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					accepted = append(accepted, call.ID)
				} else if !errors.Is(err, errFunctionFull) {
					t.Errorf("got %v, want a full backlog", err)
				}
			})
		}
		storing.Wait()
		if len(accepted) != room {
			t.Fatalf("%d calls were accepted, want %d", len(accepted), room)
		}
		slices.Sort(accepted)
		return accepted
	}

	r.lead(stream, "server-0")
	servers[2].Stop()
	// An old leader takes a snapshot at the first refusal, and no other until the stream has changed.
	offer(3*backlog, backlog)
	for range backlog {
		offer(1, 0)
	}
	r.eventually(func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if message, err := consumer.Next(jetstream.FetchMaxWait(pullWait)); err == nil {
			_ = message.DoubleAck(ctx) // It comes again if this fails.
		}
		if info, err := stream.Info(ctx); err != nil || info.State.Msgs > 0 {
			return errors.Join(errors.New("calls are left"), err)
		}
		return nil
	})
	want := offer(backlog, backlog)
	servers[2].Restart()
	r.lead(stream, "server-2")
	r.eventually(func() error {
		if got := r.storedIDs(stream); !slices.Equal(got, want) {
			return fmt.Errorf("the server that was down holds %q, want %q", got, want)
		}
		return nil
	})

	r.replicas = 1
	r.eventually(func() error { return r.dispatcher(backlog+1).makeStreams(t.Context(), js, everyFunction("shop")) })
	if config := r.streamConfig(name); config.Replicas != 3 || limitsOf(config).perSubject != backlog+1 {
		t.Errorf("got %+v, want the new backlog and every replica", config)
	}
}

// lead has leaders step down until the stream's is that server, which then answers from its own replica.
func (r *fixture) lead(stream jetstream.Stream, server string) {
	r.Helper()
	conn := r.server.JetStream().Conn()
	r.eventually(func() error {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		info, err := stream.Info(ctx)
		if err != nil || info.Cluster.Leader == server {
			return err
		}
		if info.Cluster.Leader != "" && !slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current }) {
			_, err = conn.RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+info.Config.Name, nil)
		}
		return errors.Join(fmt.Errorf("the leader is %q, want %s", info.Cluster.Leader, server), err)
	})
}

func (r *fixture) storedIDs(stream jetstream.Stream) (ids []string) {
	for sequence := uint64(1); ; {
		message, err := stream.GetMsg(r.Context(), sequence, jetstream.WithGetMsgSubject(callSubject+">"))
		if err != nil {
			slices.Sort(ids)
			return ids
		}
		ids, sequence = append(ids, message.Header.Get(fieldID)), message.Sequence+1
	}
}
