package harness

import "simmer.dev/simmer/internal/testutil/natstest"

// NATS offers pods a JetStream server of the test's own. The arguments are those of nats-server.
func (h *Harness) NATS(args ...string) *natstest.Server {
	h.t.Helper()
	return natstest.Start(h.t, h.NodeAddress(), args...)
}
