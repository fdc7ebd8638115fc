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
	// pullWait is how long a runner waits for a call that may be due. It holds a permit meanwhile.
	pullWait = 250 * time.Millisecond
	// runnerIdle is how long a runner stays open with nothing to do.
	runnerIdle = 10 * time.Second
	// postponeDelay is how long a call waits if there is no room for its dead letter.
	postponeDelay = 5 * time.Minute // +limit=dead-letters-full-retry-delay
	// stopGrace is how long running calls get to finish once their worker is to stop.
	stopGrace = 5 * time.Second
	// The broker forgets a queue's consumer after this long, which no call outlasts.
	consumerIdle = 48 * time.Hour
)

// A queueRunner runs the calls of one queue.
type queueRunner struct {
	*dispatcher
	queue queue
	// wake says that a call may be due, and freed that a permit has been given back.
	wake, freed wakeup.Signal
	// first is set while the runner holds one of firstPermits, and further counts its furtherPermits.
	first   atomic.Bool
	further atomic.Int32
}

func newQueueRunner(d *dispatcher, q queue) *queueRunner {
	return &queueRunner{dispatcher: d, queue: q, wake: wakeup.New(), freed: wakeup.New()}
}

// run returns once no call has been due or running for runnerIdle.
func (r *queueRunner) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var consumer jetstream.Consumer
	for ctx.Err() == nil {
		// A call is taken from the broker only once there is a permit for it.
		release, err := r.acquirePermit(ctx)
		if err != nil {
			return
		}
		var message jetstream.Msg
		if consumer == nil {
			consumer, err = r.consumer(ctx)
		}
		if err == nil {
			message, err = consumer.Next(jetstream.FetchMaxWait(pullWait))
		}
		if message != nil {
			running.Go(func() {
				defer release()
				r.handle(ctx, message)
			})
			continue
		}
		release()
		consumer = nil // Silence may mean that the broker has lost it.
		if err != nil && !errors.Is(err, nats.ErrTimeout) && ctx.Err() == nil {
			r.log.Info("Async calls could not be read", "namespace", r.queue.namespace, "function", r.queue.function, "cause", err.Error())
			pause.For(ctx, pollPeriod)
		}
		select {
		case <-r.wake:
		case <-ctx.Done():
		case <-time.After(runnerIdle):
			if !r.first.Load() && r.further.Load() == 0 {
				return
			}
		}
	}
}

// acquirePermit fails only if ctx ends.
func (r *queueRunner) acquirePermit(ctx context.Context) (release func(), err error) {
	namespace := r.queue.namespace
	for r.first.Load() {
		if int(r.further.Load()) < r.Parallelism-1 && r.furtherPermits.TryAcquire(namespace, 1) {
			r.further.Add(1)
			return func() {
				r.furtherPermits.Release(namespace, 1)
				r.further.Add(-1)
				r.freed.Send()
			}, nil
		}
		select {
		case <-r.freed:
		case <-time.After(retryPeriod): // Another runner may have given one back.
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := r.firstPermits.Acquire(ctx, namespace, 1); err != nil {
		return nil, err
	}
	r.first.Store(true)
	return func() {
		r.firstPermits.Release(namespace, 1)
		r.first.Store(false)
		r.freed.Send()
	}, nil
}

func (r *queueRunner) consumer(ctx context.Context) (jetstream.Consumer, error) {
	js, err := r.jetStream(ctx)
	if err != nil {
		return nil, err
	}
	stream, name := r.queue.stream(reserved.CallStream), r.queue.token()
	consumer, err := js.Consumer(ctx, stream, name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	return js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: r.queue.subject(callSubject), AckWait: ackWait, InactiveThreshold: consumerIdle,
		// Calls that wait for a retry count as pending, and must not hold up the others.
		MaxAckPending: -1,
	})
}

// handle gives the broker an ack or a nak for a message. Without either it comes again.
func (r *queueRunner) handle(ctx context.Context, message jetstream.Msg) {
	namespace := r.queue.namespace
	uncancelled := context.WithoutCancel(ctx)
	attempt, cancelAttempt := context.WithCancel(uncancelled)
	defer cancelAttempt()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancelAttempt) })()

	call, err := parseCall(namespace, message.Headers(), message.Data())
	metadata, metadataErr := message.Metadata()
	if err := errors.Join(err, metadataErr); err != nil {
		r.log.Error(err, "Dropping a message that is not a call", "namespace", namespace)
		_ = message.Ack()
		return
	}
	release := KeepInProgress(message, ackWait/6)
	outcome := r.Run(attempt, call, int(metadata.NumDelivered))
	release()

	switch {
	case outcome.RetryAfter > 0:
		err = message.NakWithDelay(outcome.RetryAfter)
		time.AfterFunc(outcome.RetryAfter, r.wake.Send)
	case outcome.Failure != nil:
		letter := &DeadLetter{Call: call, Failure: *outcome.Failure, Attempts: int(metadata.NumDelivered), Time: time.Now()}
		err = r.giveUp(ctx, message, letter, fmt.Sprint(call.ID, "-", metadata.Timestamp.UnixNano()))
	default:
		err = ack(uncancelled, message)
	}
	if err != nil {
		r.log.Info("An async call will run again, since its outcome was not recorded", "namespace", namespace, "id", call.ID, "cause", err.Error())
	}
}

// giveUp replaces a call with its dead letter, or postpones it if that finds no room. Through
// any other trouble it keeps the message, which would reach the function again if it were
// let go. It fails once ctx has ended, but tries once even then.
func (r *queueRunner) giveUp(ctx context.Context, message jetstream.Msg, letter *DeadLetter, key string) error {
	release := KeepInProgress(message, ackWait/6)
	defer release()
	uncancelled := context.WithoutCancel(ctx)
	report := rate.Sometimes{Interval: time.Minute}
	for {
		err := r.storeDeadLetter(uncancelled, letter, key)
		if err == nil {
			r.DeadLettered(letter)
			return ack(uncancelled, message)
		}
		if errors.Is(err, errDeadLettersFull) || errors.Is(err, errNamespaceDeadLettersFull) {
			release()
			r.Postponed(letter, err)
			return message.NakWithDelay(postponeDelay)
		}
		report.Do(func() {
			r.log.Error(err, "An async call waits for the broker to store its dead letter", "namespace", letter.Function.Namespace, "id", letter.ID)
		})
		if !pause.For(ctx, pollPeriod) {
			return err
		}
	}
}

func ack(ctx context.Context, message jetstream.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return message.DoubleAck(ctx)
}
