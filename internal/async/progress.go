package async

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/x/pause"
)

// KeepInProgress tells the server in each interval that a message is being worked on, so
// that it is not sent again. Nothing more is said once release has returned.
func KeepInProgress(message jetstream.Msg, interval time.Duration) (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() {
		for pause.For(ctx, interval) {
			_ = message.InProgress() // The next may get through.
		}
	})
	return func() {
		cancel()
		heartbeat.Wait()
	}
}
