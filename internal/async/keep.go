package async

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/x/pause"
)

// Keep tells the server in each interval that a message is being worked on, so
// that it is not sent again. Nothing more is said once release has returned.
func Keep(message jetstream.Msg, interval time.Duration) (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(ctx, interval) {
			_ = message.InProgress() // The next may get through.
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}
