package async

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	// A call runs again if its worker has been silent for ackWait.
	ackWait = 30 * time.Second
	// pullWait is how long a lane waits for a call that may be due. It holds a place meanwhile.
	pullWait = 250 * time.Millisecond
	// laneIdle is how long a lane stays open with nothing to do.
	laneIdle = 10 * time.Second
	// postponement is how long a call waits if there is no room for its dead letter.
	postponement = 5 * time.Minute // +limit=dead-letters-full-retry-delay
	// stopGrace is how long running calls get to finish once their worker is to stop.
	stopGrace = 5 * time.Second
	// The broker forgets a queue's consumer after this long, which no call outlasts.
	consumerIdle = 48 * time.Hour
)

// A lane runs the calls of one queue.
type lane struct {
	*dispatcher
	queue queue
	// wake says that a call may be due, and freed that a place has been given back.
	wake, freed wakeup.Signal
	// first is set while the lane holds one of firstPlaces, and further counts its furtherPlaces.
	first   atomic.Bool
	further atomic.Int32
}

func newLane(d *dispatcher, q queue) *lane {
	return &lane{dispatcher: d, queue: q, wake: wakeup.New(), freed: wakeup.New()}
}

// run returns once no call has been due or running for laneIdle.
func (l *lane) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var consumer jetstream.Consumer
	for ctx.Err() == nil {
		// A call is taken from the broker only once there is a place for it.
		release, err := l.takePlace(ctx)
		if err != nil {
			return
		}
		var message jetstream.Msg
		if consumer == nil {
			consumer, err = l.consumer(ctx)
		}
		if err == nil {
			message, err = consumer.Next(jetstream.FetchMaxWait(pullWait))
		}
		if message != nil {
			running.Go(func() {
				defer release()
				l.handle(ctx, message)
			})
			continue
		}
		release()
		consumer = nil // Silence may mean that the broker has lost it.
		if err != nil && !errors.Is(err, nats.ErrTimeout) && ctx.Err() == nil {
			l.log.Info("Async calls could not be read", "namespace", l.queue.namespace, "function", l.queue.function, "cause", err.Error())
			pause.For(ctx, lookPeriod)
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		case <-time.After(laneIdle):
			if !l.first.Load() && l.further.Load() == 0 {
				return
			}
		}
	}
}

// takePlace fails only if ctx ends.
func (l *lane) takePlace(ctx context.Context) (release func(), err error) {
	namespace := l.queue.namespace
	for l.first.Load() {
		if int(l.further.Load()) < l.Parallelism-1 && l.furtherPlaces.TryAcquire(namespace, 1) {
			l.further.Add(1)
			return func() {
				l.furtherPlaces.Release(namespace, 1)
				l.further.Add(-1)
				l.freed.Send()
			}, nil
		}
		select {
		case <-l.freed:
		case <-time.After(retryPeriod): // Another lane may have given one back.
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := l.firstPlaces.Acquire(ctx, namespace, 1); err != nil {
		return nil, err
	}
	l.first.Store(true)
	return func() {
		l.firstPlaces.Release(namespace, 1)
		l.first.Store(false)
		l.freed.Send()
	}, nil
}

func (l *lane) consumer(ctx context.Context) (jetstream.Consumer, error) {
	js, err := l.jetStream(ctx)
	if err != nil {
		return nil, err
	}
	stream, name := l.queue.stream(reserved.CallStream), l.queue.token()
	consumer, err := js.Consumer(ctx, stream, name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	return js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: l.queue.subject(callSubject), AckWait: ackWait, InactiveThreshold: consumerIdle,
		// Calls that wait for a retry count as pending, and must not hold up the others.
		MaxAckPending: -1,
	})
}

// handle gives the broker a verdict on a message. Without one it comes again.
func (l *lane) handle(ctx context.Context, message jetstream.Msg) {
	namespace := l.queue.namespace
	lasting := context.WithoutCancel(ctx)
	attempt, cut := context.WithCancel(lasting)
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cut) })()

	call, err := parseCall(namespace, message.Headers(), message.Data())
	metadata, metadataErr := message.Metadata()
	if err := errors.Join(err, metadataErr); err != nil {
		l.log.Error(err, "Dropping a message that is not a call", "namespace", namespace)
		_ = message.Ack()
		return
	}
	release := Keep(message, ackWait/6)
	outcome := l.Run(attempt, call, int(metadata.NumDelivered))
	release()

	switch {
	case outcome.RetryAfter > 0:
		err = message.NakWithDelay(outcome.RetryAfter)
		time.AfterFunc(outcome.RetryAfter, l.wake.Send)
	case outcome.Failure != nil:
		letter := &DeadLetter{Call: call, Failure: *outcome.Failure, Attempts: int(metadata.NumDelivered), Time: time.Now()}
		err = l.giveUp(ctx, message, letter, fmt.Sprint(call.ID, "-", metadata.Timestamp.UnixNano()))
	default:
		err = confirm(lasting, message)
	}
	if err != nil {
		l.log.Info("An async call will run again, since its outcome was not recorded", "namespace", namespace, "id", call.ID, "cause", err.Error())
	}
}

// giveUp replaces a call with its dead letter, or postpones it if that finds no room. Through
// any other trouble it keeps the message, which would reach the function again if it were
// let go. It fails once ctx has ended, but tries once even then.
func (l *lane) giveUp(ctx context.Context, message jetstream.Msg, letter *DeadLetter, key string) error {
	release := Keep(message, ackWait/6)
	defer release()
	lasting := context.WithoutCancel(ctx)
	report := rate.Sometimes{Interval: time.Minute}
	for {
		err := l.bury(lasting, letter, key)
		if err == nil {
			l.Buried(letter)
			return confirm(lasting, message)
		}
		if errors.Is(err, errDeadLettersFull) || errors.Is(err, errNamespaceDeadLettersFull) {
			release()
			l.Postponed(letter, err)
			return message.NakWithDelay(postponement)
		}
		report.Do(func() {
			l.log.Error(err, "An async call waits for the broker to store its dead letter", "namespace", letter.Function.Namespace, "id", letter.ID)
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
