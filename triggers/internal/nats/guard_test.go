package nats

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/triggers/internal/delivery"
)

// guard has the trigger dial through a Guard. The rig's server is the Service nats of that namespace.
func (r *fixture) guard(owner string) (guard *egress.Dialer, listed *atomic.Bool) {
	listed = &atomic.Bool{}
	guard = &egress.Dialer{
		Services: fake.NewSimpleClientset(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: owner, Name: "nats"},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "nats"}, ClusterIP: "127.0.0.1"},
		}).CoreV1(),
		Reach: func(string, string) policy.Reach {
			if listed.Load() {
				return policy.Allowed
			}
			return policy.Unlisted
		},
	}
	r.connector.Reach, r.connector.Dial = guard.Reach, guard.Dial
	return guard, listed
}

func TestOwnServiceNeedsNoPolicy(t *testing.T) {
	r := newFixture(t)
	r.guard("shop")
	r.spec.URL = strings.Replace(r.server.URL, "127.0.0.1", "nats", 1)
	r.start()
	r.awaitState("Ready")
}

func TestAnothersServerIsUsedOnlyWhileAPolicyListsIt(t *testing.T) {
	r := newFixture(t)
	_, listed := r.guard("bank")
	r.spec.URL = strings.Replace(r.server.URL, "127.0.0.1", "localhost", 1)
	r.publish("theirs", nil)
	r.start()
	r.awaitState("Forbidden")
	if seen := r.sink.Seen(); len(seen.Events) > 0 || !strings.Contains(seen.State, "connections.hosts") || strings.Contains(seen.State, "127.0.0.1") {
		t.Errorf("got %d events and %q, want none, the remedy, and no address", len(seen.Events), seen.State)
	}
	listed.Store(true)
	r.awaitEvents(1)
	listed.Store(false)
	r.awaitState("Forbidden")
}

func TestNoPolicyOpensLoopback(t *testing.T) {
	r := newFixture(t)
	guard, listed := r.guard("bank")
	guard.Listed = egress.NotLocal
	listed.Store(true)
	r.start()
	r.awaitState("Forbidden")
}

// mock points the trigger at a server that sends a greeting, and then up to 80 MiB with no end of line.
func (r *fixture) mock(greeting []string, endless string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.t.Cleanup(func() { listener.Close() })
	r.spec.URL = "nats://" + listener.Addr().String()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for _, line := range greeting {
			fmt.Fprint(conn, line, "\r\n")
			_, _ = conn.Read(make([]byte, 1<<16)) // The client's turn.
		}
		fmt.Fprint(conn, endless)
		chunk := make([]byte, 1<<16)
		for range 80 << 20 / len(chunk) {
			if _, err := conn.Write(chunk); err != nil {
				return
			}
		}
	}()
}

func TestServerCannotMakeTheClientBufferWithoutEnd(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		greeting []string
		endless  string
	}{
		"its first line": {nil, "INFO "},
		"a message":      {[]string{`INFO {"max_payload":1048576,"headers":true}`, "PONG"}, "MSG a 1 100000000\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t)
			r.mock(tc.greeting, tc.endless)
			r.start()
			r.awaitState("OverBudget")
		})
	}
}

func TestMessagesWaitInTheStreamWhileTheNamespaceHoldsTooMuch(t *testing.T) {
	r := newFixture(t)
	const taken = namespaceHeldBytes - 2*(callBytes+1)
	r.connector.budgets.held.TryAcquire("shop", taken)
	answering, answer := context.WithCancel(t.Context())
	defer answer()
	r.sink.Function = func(context.Context, delivery.Event) delivery.Result {
		<-answering.Done()
		return delivery.Result{}
	}
	r.publishAll("1 2 3 4")
	r.start()
	r.await("the others are handed back", func() bool { return r.consumer().NumAckPending == 4 })
	if got := len(r.awaitEvents(2)); got != 2 {
		t.Errorf("got %d calls at once, want 2", got)
	}
	answer()
	r.awaitEvents(4)
}

func TestStuckNamespacesHoldUpNoOthersMessages(t *testing.T) {
	r := newFixture(t)
	for i := range 20 {
		for pool, amount := range map[*fairshare.Budget]int64{r.connector.budgets.held: callBytes, r.connector.budgets.incoming: 1 << 10, r.connector.budgets.kept: 1} {
			for pool.TryAcquire(fmt.Sprint("stuck", i), amount) {
			}
		}
	}
	r.publishAll("1 2 3")
	r.start()
	r.awaitEvents(3)
	if !r.connector.budgets.kept.TryAcquire("shop", 1) {
		t.Error("no message could be kept")
	}
}

func TestOversizedCredentialsAreRefused(t *testing.T) {
	r := newFixture(t)
	r.must(r.secrets.Update(t.Context(), secret(strings.Repeat("x", maxSecretBytes+1))))
	r.start()
	r.awaitState("InvalidSecret")
}
