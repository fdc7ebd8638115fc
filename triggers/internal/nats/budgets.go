package nats

import (
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/triggers/internal/delivery"
)

const (
	// namespaceHeldBytes bounds the messages that a namespace's triggers are delivering.
	namespaceHeldBytes = 128 << 20              // +limit=nats-delivery-bytes-namespace
	totalHeldBytes     = 2 * namespaceHeldBytes // +limit=nats-delivery-bytes-total
	// callBytes is what a call costs beside its message: a connection, and the start of the answer.
	callBytes = 128 << 10 // +limit=nats-call-overhead-bytes

	// A namespace gets this much whatever others hold. The bytes fit the largest message that NATS takes by default, and its response.
	floorBytes = 2 << 20 // +limit=nats-bytes-floor
	floorKept  = 100     // +limit=nats-failed-messages-floor
)

// sharedBudgets are what the NATS triggers of all namespaces share.
type sharedBudgets struct{ held, incoming, kept *fairshare.Budget }

// newBudgets returns budgets of which nothing is used.
func newBudgets() sharedBudgets {
	return sharedBudgets{
		held:     fairshare.NewWithFloor(totalHeldBytes, namespaceHeldBytes, callBytes+floorBytes),
		incoming: fairshare.NewWithFloor(totalIncomingBytes, namespaceIncomingBytes, floorBytes),
		kept:     fairshare.NewWithFloor(totalKept, namespaceKept, floorKept),
	}
}

// heldBytes is how many bytes a message takes while it is being delivered.
func (s *subscription) heldBytes(message jetstream.Msg) int64 {
	bytes := callBytes + len(message.Data())
	for name, values := range message.Headers() {
		for _, value := range values {
			bytes += len(name) + len(value)
		}
	}
	if s.responses != nil {
		bytes += delivery.MaxResponseBytes
	}
	return min(int64(bytes), namespaceHeldBytes)
}
