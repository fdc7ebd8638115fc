package webhook

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"simmer.dev/simmer/webhook/internal/relay"
)

// relayDrain fits in the pod's grace period, after shutdownDelay.
const relayDrain = 20 * time.Second // +limit=relay-drain

// startRelays listens on each port for its address. They outlive ctx, as admission does, until stop has drained them.
func startRelays(ctx context.Context, addresses map[string]string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var relays sync.WaitGroup
	stop = func() {
		cancel()
		relays.Wait()
	}
	for port, address := range addresses {
		listener, err := net.Listen("tcp", ":"+port)
		if err != nil {
			stop()
			return nil, fmt.Errorf("listen for connections to %s: %w", address, err)
		}
		relays.Go(func() { relay.Serve(ctx, listener, address, relayDrain) })
	}
	return stop, nil
}
