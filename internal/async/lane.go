package async

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"simmer.dev/simmer/internal/pause"
)

const (
	// A call runs again if its worker has been silent for ackWait.
	ackWait = 30 * time.Second
	// pullWait is how long a lane waits for a call before it closes.
	pullWait = 10 * time.Second
	// stopGrace is how long running calls get to finish once their worker is to stop.
	stopGrace = 5 * time.Second
	// The broker forgets a namespace's consumer after this long, which no call outlasts.
	consumerIdle = 48 * time.Hour
)

// runLane runs a namespace's calls until it has none that is due or running.
func (d *dispatcher) runLane(ctx context.Context, namespace string) {
	var running sync.WaitGroup
	defer running.Wait()
	// A call is taken from the broker only once there is a slot for it.
	slots := make(chan struct{}, d.Parallelism)
	var consumer jetstream.Consumer
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		var message jetstream.Msg
		var err error
		if consumer == nil {
			consumer, err = d.consumer(ctx, namespace)
		}
		if err == nil {
			message, err = next(ctx, consumer)
		}
		if message != nil {
			running.Go(func() {
				defer func() { <-slots }()
				d.handle(ctx, namespace, message)
			})
			continue
		}
		<-slots
		if err != nil && ctx.Err() == nil {
			d.log.Info("Async calls could not be read", "namespace", namespace, "cause", err.Error())
			pause.For(ctx, lookPeriod)
		}
		if len(slots) == 0 {
			return
		}
		consumer = nil // Silence may mean that the broker has lost it.
	}
}

func (b *Broker) consumer(ctx context.Context, namespace string) (jetstream.Consumer, error) {
	js, err := b.jetStream(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, CallStream, namespace)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	return js.CreateOrUpdateConsumer(ctx, CallStream, jetstream.ConsumerConfig{
		Durable: namespace, FilterSubject: callSubject + namespace, AckWait: ackWait, InactiveThreshold: consumerIdle,
		// Calls that wait for a retry count as pending, and must not hold up the others.
		MaxAckPending: -1,
	})
}

// next returns nil if no call is due within pullWait.
func next(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	message, err := consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	return message, err
}

// handle gives the broker a verdict on a message. Without one it comes again.
func (d *dispatcher) handle(ctx context.Context, namespace string, message jetstream.Msg) {
	lasting := context.WithoutCancel(ctx)
	attempt, cut := context.WithCancel(lasting)
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cut) })()

	call, err := parseCall(namespace, message.Headers(), message.Data())
	metadata, metadataErr := message.Metadata()
	if err := errors.Join(err, metadataErr); err != nil {
		d.log.Error(err, "Dropping a message that is not a call", "namespace", namespace)
		_ = message.Ack()
		return
	}
	release := Keep(message, ackWait/6)
	outcome := d.Run(attempt, call, int(metadata.NumDelivered))
	release()

	switch {
	case outcome.RetryAfter > 0:
		err = message.NakWithDelay(outcome.RetryAfter)
	case outcome.Failure != nil:
		letter := &DeadLetter{Call: call, Failure: *outcome.Failure, Attempts: int(metadata.NumDelivered), Time: time.Now()}
		if err = d.giveUp(ctx, message, letter, fmt.Sprint(call.ID, "-", metadata.Sequence.Stream)); err == nil {
			d.Buried(letter)
			err = confirm(lasting, message)
		}
	default:
		err = confirm(lasting, message)
	}
	if err != nil {
		d.log.Info("An async call will run again, since its outcome was not recorded", "namespace", namespace, "id", call.ID, "cause", err.Error())
	}
}

// giveUp stores a dead letter, or fails once ctx has ended; it tries once even then.
// Meanwhile it keeps the message, which would reach the function again if it were let go.
func (d *dispatcher) giveUp(ctx context.Context, message jetstream.Msg, letter *DeadLetter, key string) error {
	defer Keep(message, ackWait/6)()
	report := rate.Sometimes{Interval: time.Minute}
	for {
		err := d.bury(context.WithoutCancel(ctx), letter, key)
		if err == nil {
			return nil
		}
		report.Do(func() {
			d.log.Error(err, "An async call waits for the broker to store its dead letter", "namespace", letter.Function.Namespace, "id", letter.ID)
		})
		if !pause.For(ctx, lookPeriod) {
			return err
		}
	}
}

func confirm(ctx context.Context, message jetstream.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return message.DoubleAck(ctx)
}
