package async

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/x/pause"
)

// Why a call is certainly not stored.
var (
	ErrBacklogFull = errors.New("the backlog is full")
	ErrTooLarge    = errors.New("the call is larger than the broker's largest message")
)

var (
	errFunctionFull  = fmt.Errorf("%w: the function has as many calls waiting as it may", ErrBacklogFull)
	errNamespaceFull = fmt.Errorf("%w: the namespace has as many calls waiting as it may", ErrBacklogFull)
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
	message, key := call.message(call.queue().subject(callSubject)), rand.Text()
	for mayBeStored := false; ; {
		js, err := b.jetStream(ctx)
		if err != nil {
			return err
		}
		if int64(message.Size()+deadLetterRoom) > js.Conn().MaxPayload() {
			return ErrTooLarge
		}
		err = b.pushOrShare(ctx, js, call.queue(), message, key)
		if full := errors.Is(err, ErrBacklogFull); full && mayBeStored {
			return errors.New("store the call: the broker did not confirm it, and the backlog is now full")
		} else if full || err == nil {
			return err
		}
		mayBeStored = mayBeStored || errors.Is(err, context.DeadlineExceeded)
		if _, refused := errors.AsType[*jetstream.APIError](err); refused || !pause.For(ctx, retryPeriod) {
			return fmt.Errorf("store the call: %w", err)
		}
	}
}

// pushOrShare puts a call in its function's queue, or in the shared stream if no worker makes that.
func (b *Broker) pushOrShare(ctx context.Context, js jetstream.JetStream, q queue, message *nats.Msg, key string) error {
	err := b.push(ctx, js, q, message, key)
	if !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return err
	}
	if err := prepare(ctx, js.Conn(), q.namespace); err != nil {
		b.unprepared.Do(func() {
			b.log.Info("Async calls go to the shared stream, since no worker has made their namespace's", "namespace", q.namespace, "cause", err.Error())
		})
		q.function = ""
	}
	return b.push(ctx, js, q, message, key)
}

// push stores a call in a queue, and wakes the workers.
func (b *Broker) push(ctx context.Context, js jetstream.JetStream, q queue, message *nats.Msg, key string) error {
	wake, subjectFull := &nats.Msg{Subject: wakeSubject, Data: []byte(q.namespace)}, errNamespaceFull
	if q.function != "" {
		wake.Header, subjectFull = nats.Header{fieldFunction: {q.function}}, errFunctionFull
	}
	switch err := b.publish(ctx, js, callStreams, q, message, key); {
	case errors.Is(err, errSubjectFull):
		return subjectFull
	case errors.Is(err, errStreamFull):
		return errNamespaceFull
	case errors.Is(err, errBytesFull):
		return fmt.Errorf("%w: %w", ErrBacklogFull, err)
	case err != nil:
		return err
	}
	_ = js.Conn().PublishMsg(wake) // Workers poll anyway.
	return nil
}

// prepare has a worker, which knows the limits, make a namespace's streams.
func prepare(ctx context.Context, conn *nats.Conn, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := conn.RequestWithContext(ctx, prepareSubject, []byte(namespace))
	if err == nil && len(answer.Data) > 0 {
		return errors.New(string(answer.Data))
	}
	return err
}
