package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	defaultParallelism = 8
	// maxFetchedBytes lowers the parallelism on a server that allows large messages.
	maxFetchedBytes = 256 << 20 // +limit=nats-fetch-bytes

	// The server sends a message again after ackWait with no word of it. So that is
	// how long a crash delays one, and not how long a call may take.
	ackWait          = 15 * time.Second
	progressInterval = ackWait / 3
	// fetchWait is how long a request for messages, which a restarted server forgets, is relied on.
	fetchWait = 5 * time.Second
)

// A subscription consumes a trigger's messages over one connection.
type subscription struct {
	trigger *v1alpha1.Trigger
	spec    *v1alpha1.NATSTrigger
	sink    feed.Sink
	js      jetstream.JetStream

	budgets  sharedBudgets
	incoming *readLimiter
	keeper   *keeper

	parallelism            int
	responses, deadLetters *publisher // nil without a subject
	workers                sync.WaitGroup
}

func newSubscription(conn *nats.Conn, trigger *v1alpha1.Trigger, sink feed.Sink, budgets sharedBudgets, incoming *readLimiter) (*subscription, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, explain(err, "use JetStream")
	}
	spec := trigger.Spec.NATS
	fits := max(1, maxFetchedBytes/max(1, conn.MaxPayload()))
	return &subscription{
		trigger: trigger, spec: spec, sink: sink, js: js, budgets: budgets, incoming: incoming,
		parallelism: min(cmp.Or(int(spec.Parallelism), defaultParallelism), int(fits)),
		responses:   newPublisher(js, spec.ResponseSubject), deadLetters: newPublisher(js, spec.DeadLetterSubject),
	}, nil
}

// ensureConsumer creates the durable consumer, or brings it in line with the trigger.
func (s *subscription) ensureConsumer(ctx context.Context) (jetstream.Consumer, error) {
	stream, err := s.findStream(ctx)
	if err != nil {
		return nil, err
	}
	// Neither a namespace nor a name can hold "_", so no two triggers get the same.
	name := cmp.Or(s.spec.Consumer, "simmer_"+s.trigger.Namespace+"_"+strings.ReplaceAll(s.trigger.Name, ".", "_"))
	config := jetstream.ConsumerConfig{Durable: name, DeliverPolicy: jetstream.DeliverAllPolicy}
	switch existing, err := s.js.Consumer(ctx, stream, name); {
	case err == nil:
		config = existing.CachedInfo().Config // Its maker chose where it starts.
	case !errors.Is(err, jetstream.ErrConsumerNotFound):
		return nil, explain(err, fmt.Sprintf("find the consumer %q of the stream %q", name, stream))
	}
	if s.spec.Subject != "" || s.spec.Consumer == "" {
		config.FilterSubject, config.FilterSubjects = s.spec.Subject, nil
	}
	config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, ackWait, s.parallelism
	// The trigger counts attempts. The server would count crashes, and then drop the message.
	config.MaxDeliver, config.BackOff = -1, nil
	consumer, err := s.js.CreateOrUpdateConsumer(ctx, stream, config)
	if err != nil {
		return nil, explain(err, fmt.Sprintf("set up the consumer %q of the stream %q", name, stream))
	}
	s.reportBacklog(consumer.CachedInfo())
	return consumer, nil
}

func (s *subscription) findStream(ctx context.Context) (string, error) {
	stream := s.spec.Stream
	if stream == "" {
		var err error
		stream, err = s.js.StreamNameBySubject(ctx, s.spec.Subject)
		if err != nil {
			return "", explain(err, fmt.Sprintf("find a stream that holds %q", s.spec.Subject))
		}
	}
	if reserved.IsStream(stream) {
		return "", feed.Problemf(api.ReasonForbidden, "the stream %q is reserved for Simmer's async calls", stream)
	}
	for _, out := range []*publisher{s.responses, s.deadLetters} {
		if out == nil || s.spec.Subject != "" {
			continue
		}
		streamName, err := out.stream(ctx)
		if err != nil {
			return "", explain(err, fmt.Sprintf("find out whether a stream holds %q", out.subject))
		}
		if streamName == stream {
			return "", feed.Problemf(api.ReasonInvalidTrigger,
				"the stream %q also holds %q, so the trigger would feed itself; set spec.nats.subject", stream, out.subject)
		}
	}
	return stream, nil
}

// recheck returns an error if the consumer has gone, which not every server announces.
func (s *subscription) recheck(ctx context.Context, consumer jetstream.Consumer) error {
	known := consumer.CachedInfo()
	current, err := s.js.Consumer(ctx, known.Stream, known.Name)
	if err == nil {
		s.incoming.reset(true)
		s.reportBacklog(current.CachedInfo())
		s.keeper.limitReturning(current.CachedInfo().NumAckPending)
	} else if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return explain(err, "read messages")
	}
	return nil
}

func (s *subscription) reportBacklog(info *jetstream.ConsumerInfo) {
	s.sink.SetBacklog(int(info.NumPending) + info.NumAckPending)
}

// consume asks only for as many messages as it can start on at once. All the
// others wait in the stream.
func (s *subscription) consume(ctx context.Context, consumer jetstream.Consumer) error {
	inFlight := semaphore.NewWeighted(int64(s.parallelism))
	held, namespace := s.budgets.held, s.trigger.Namespace
	for inFlight.Acquire(ctx, 1) == nil {
		free := 1
		for inFlight.TryAcquire(1) {
			free++
		}
		var lacking int64
		err := fetch(ctx, consumer, free, func(message jetstream.Msg) {
			s.incoming.reset(true)
			size := s.heldBytes(message)
			if !held.TryAcquire(namespace, size) {
				lacking = size
				_ = message.NakWithDelay(time.Second) // If this is lost, it comes again after ackWait.
				return
			}
			free--
			s.workers.Go(func() {
				defer inFlight.Release(1)
				defer held.Release(namespace, size)
				s.handle(ctx, message)
			})
		})
		inFlight.Release(int64(free))
		// Nothing more is fetched until there is room for what had to be handed back.
		if lacking > 0 && held.Acquire(ctx, namespace, lacking) == nil {
			held.Release(namespace, lacking)
		}
		switch {
		case errors.Is(err, jetstream.ErrConsumerDeleted):
			return feed.Problemf(api.ReasonStreamNotFound, "the consumer or its stream was deleted")
		case err != nil && ctx.Err() == nil:
			if s.js.Conn().IsConnected() && !errors.Is(err, context.DeadlineExceeded) {
				s.sink.Warn("", api.ReasonBrokerRefused, fmt.Sprintf("cannot read messages: %v", err))
			}
			pause.For(ctx, time.Second)
		}
	}
	return nil
}

func fetch(ctx context.Context, consumer jetstream.Consumer, count int, take func(jetstream.Msg)) error {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	batch, err := consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for message := range batch.Messages() {
		take(message)
	}
	return batch.Error()
}
