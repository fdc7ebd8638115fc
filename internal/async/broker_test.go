package async

import (
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/internal/testutil/nodetest"
)

func TestCallsAreStoredAgainSoonAfterTheBrokersNodeFreezes(t *testing.T) {
	r := newFixture(t)
	r.prepare(10)
	node := nodetest.Before(t, strings.TrimPrefix(r.server.URL, "nats://"))
	r.broker = Connect(t.Context(), Config{URL: node.Address})
	r.store("shop", "before")
	node.Freeze()
	node.Replace()
	frozen := time.Now()
	r.eventually(func() error { return r.broker.Store(t.Context(), newCall("shop", "after")) })
	if took := time.Since(frozen); took > 20*time.Second {
		t.Errorf("a call was stored %s after the freeze, want at most 20s", took)
	}
}
