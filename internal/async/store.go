package async

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/pause"
)

// Why a call is certainly not stored.
var (
	ErrBacklogFull = errors.New("the namespace has as many calls waiting as it may")
	ErrTooLarge    = errors.New("the call is larger than the broker's largest message")
)

// deadLetterRoom is what a call leaves free in its message, for the headers that
// say how it failed.
const deadLetterRoom = 4 << 10

// Store gives a call its ID, and returns once the broker has confirmed it. After
// an error that is not declared here, the broker may have it all the same.
func (b *Broker) Store(ctx context.Context, call *Call) error {
	call.ID, call.Accepted = rand.Text(), time.Now()
	return b.enqueue(ctx, call)
}

// enqueue can repeat itself, since the broker keeps only one message with a key.
func (b *Broker) enqueue(ctx context.Context, call *Call) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	message, key := call.message(callSubject), rand.Text()
	for {
		js, err := b.jetStream(ctx)
		if err != nil {
			return err
		}
		if int64(message.Size()+deadLetterRoom) > js.Conn().MaxPayload() {
			return ErrTooLarge
		}
		err = publish(ctx, js, message, key)
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
			_ = js.Conn().Publish(wakeSubject, []byte(call.Function.Namespace)) // Workers look anyway.
			return nil
		// The server has one code for every write that fails.
		case refused && strings.Contains(refusal.Description, "maximum messages per subject"):
			return ErrBacklogFull
		case refused, !pause.For(ctx, retryPeriod):
			return fmt.Errorf("write to the stream %s: %w", CallStream, err)
		}
	}
}

func publish(ctx context.Context, js jetstream.JetStream, message *nats.Msg, key string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := js.PublishMsg(ctx, message, jetstream.WithMsgID(key))
	return err
}
