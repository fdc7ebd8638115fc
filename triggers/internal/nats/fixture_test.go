package nats

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/testutil/natstest"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed/feedtest"
)

// A fixture is a real server with the streams ORDERS and RESULTS, and a trigger on orders.new.
type fixture struct {
	t         *testing.T
	server    *natstest.Server
	js        jetstream.JetStream
	secrets   client.Client
	connector connector
	trigger   *v1alpha1.Trigger
	spec      *v1alpha1.NATSTrigger
	sink      *feedtest.Sink
	// published is the sequence of the last order.
	published uint64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	r := &fixture{t: t, server: natstest.Start(t, "127.0.0.1", "--auth", "right"), sink: &feedtest.Sink{}}
	r.js = r.server.JetStream(nats.Token("right"))
	r.stream("ORDERS", "orders.>")
	r.stream("RESULTS", "results.>")
	r.secrets = fake.NewClientBuilder().WithObjects(secret("right")).Build()
	r.connector = connector{
		Secrets: r.secrets, budgets: newBudgets(), Reach: func(string, string) policy.Reach { return policy.Unlisted },
		Dial: func(ctx context.Context, _, server string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", server)
		},
	}
	r.spec = &v1alpha1.NATSTrigger{URL: r.server.URL, Subject: "orders.new", SecretName: "nats"}
	r.trigger = &v1alpha1.Trigger{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "new.orders", UID: "uid"}, Spec: v1alpha1.TriggerSpec{NATS: r.spec}}
	return r
}

func secret(token string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "nats"}, Data: map[string][]byte{"token": []byte(token)}}
}

func (r *fixture) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *fixture) stream(name, subject string) {
	_, err := r.js.CreateStream(r.t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}})
	r.must(err)
}

func (r *fixture) publish(body string, header nats.Header) {
	stored, err := r.js.PublishMsg(r.t.Context(), &nats.Msg{Subject: "orders.new", Data: []byte(body), Header: header})
	r.must(err)
	r.published = stored.Sequence
}

func (r *fixture) start() (stop func()) {
	stop = r.sink.Start(r.t.Context(), r.trigger, r.connector.Run)
	r.t.Cleanup(stop)
	return stop
}

func (r *fixture) await(what string, holds func() bool) {
	r.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if seen := r.sink.Seen(); time.Since(began) > 90*time.Second {
			r.t.Fatalf("waited until %s: the state is %q, with %d events and the warnings %q", what, seen.State, len(seen.Events), seen.Warnings)
		}
	}
}

func (r *fixture) awaitState(prefix string) {
	r.t.Helper()
	r.await("it says "+prefix, func() bool { return strings.HasPrefix(r.sink.Seen().State, prefix) })
}

func (r *fixture) awaitEvents(count int) []delivery.Event {
	r.t.Helper()
	r.await(fmt.Sprint(count, " events came"), func() bool { return len(r.sink.Seen().Events) >= count })
	return r.sink.Seen().Events
}

// consumer is all zero while it cannot be read.
func (r *fixture) consumer() jetstream.ConsumerInfo {
	ctx, cancel := context.WithTimeout(r.t.Context(), requestTimeout)
	defer cancel()
	if consumer, err := r.js.Consumer(ctx, "ORDERS", "simmer_shop_new_orders"); err == nil {
		return *consumer.CachedInfo()
	}
	return jetstream.ConsumerInfo{}
}

func (r *fixture) awaitSettled() {
	r.t.Helper()
	r.await("all is acknowledged", func() bool {
		info := r.consumer()
		return info.Delivered.Stream >= r.published && info.NumAckPending == 0
	})
}

func (r *fixture) last(subject string) *jetstream.RawStreamMsg {
	r.t.Helper()
	stream, err := r.js.Stream(r.t.Context(), "RESULTS")
	r.must(err)
	message, err := stream.GetLastMsgForSubject(r.t.Context(), subject)
	r.must(err)
	return message
}
