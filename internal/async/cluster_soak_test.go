//go:build soak

package async

import (
	"fmt"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/natstest"
)

// oldServer is the last version in which each replica applies a stream's limits by itself.
const oldServer = "nats-server-2.12.2"

func TestSoakReplicasOnOldServersHoldTheSameCalls(t *testing.T) {
	testReplicas(t, oldServer)
}

func TestSoakRollingUpgradeOnANATSCluster(t *testing.T) {
	for _, program := range []string{oldServer, "nats-server"} {
		t.Run(program, func(t *testing.T) { testRollingUpgrade(fixtureOn(t, natstest.StartCluster(t, program)...)) })
	}
}

func TestSoakFullStreamsOfTheFirstReleaseKeepAllAndTheirLimitsOnOldServers(t *testing.T) {
	r := fixtureOn(t, natstest.StartCluster(t, oldServer)...)
	old := released{r, r.server.JetStream()}
	old.startWorker()
	waiting := map[string]bool{}
	for i := range 10 {
		waiting[old.publish("calls", fmt.Sprint("call", i)).ID] = true
		old.publish("dead", fmt.Sprint("letter", i))
	}
	r.must(r.dispatcher(10).makeStreams(t.Context(), old.js, everyNamespace))
	for _, name := range []string{"simmer-async", "simmer-dead"} {
		if config := r.streamConfig(name); config.DiscardNewPerSubject || config.MaxMsgsPerSubject > 0 || config.Replicas != 3 {
			t.Errorf("got %+v, want three replicas that refuse nothing", config)
		}
	}
	r.refuses("shop", "", errNamespaceFull)

	r.work(10, 1)
	r.finish(waiting)
	for range 10 {
		r.fail("shop", "")
		r.awaitWaiting(0)
	}
	r.fail("shop", "one too many")
	if got := receive(r, r.postponed); got.Error() != errDeadLettersFull.Error() {
		t.Errorf("got %v, want the function's dead letters full", got)
	}
	if got := len(r.deadLetters("shop")); got != 20 {
		t.Errorf("got %d dead letters, want 10 old and 10 new ones", got)
	}
}

func TestSoakReplicatedStreamsFitAnAccountThatRequiresMaxBytes(t *testing.T) {
	for _, program := range []string{oldServer, "nats-server"} {
		t.Run(program, func(t *testing.T) {
			r := fixtureOn(t, natstest.StartCluster(t, program, withAccount(t, "max_bytes_required: true, max_store: 48MB")...)...)
			r.work(10, 1)
			if got := r.streamConfig("simmer-async_shop").MaxBytes; got != 1<<20 {
				t.Errorf("the stream may hold %d bytes, want a sixteenth of 48 MiB for three replicas", got)
			}
			large := strings.Repeat("x", 600<<10)
			first := r.expect(r.store("shop", large))
			r.refuses("shop", large, errBytesFull)
			first.answer <- Outcome{}
			r.awaitWaiting(0)
			r.expect(r.store("shop", large))
		})
	}
}
