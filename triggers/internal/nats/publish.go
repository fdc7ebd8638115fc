package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/spec/triggerspec"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
)

const (
	// lookupLifetime is how long it can take to notice that a stream now holds a subject.
	lookupLifetime = 5 * time.Second
	// codeMessageTooLarge is a stream's refusal of a message over its own limit.
	codeMessageTooLarge jetstream.ErrorCode = 10054
)

// A publisher publishes on one subject: durably if a stream holds it, and else to
// whoever is listening.
type publisher struct {
	js         jetstream.JetStream
	subject    string
	streamName cached[string]
	// wanted is whether that stream keeps what it acknowledges there.
	wanted cached[bool]
}

func newPublisher(js jetstream.JetStream, subject string) *publisher {
	if subject == "" {
		return nil
	}
	return &publisher{js: js, subject: subject}
}

// stream names the stream that holds the subject, if one does.
func (o *publisher) stream(ctx context.Context) (string, error) {
	return o.streamName.get(func() (string, error) {
		streamName, err := o.js.StreamNameBySubject(ctx, o.subject)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return "", nil
		}
		return streamName, err
	})
}

// send reports whether a stream has acknowledged the message.
func (o *publisher) send(ctx context.Context, message *nats.Msg) (acknowledged bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := o.stream(ctx)
	if err != nil {
		return false, err
	}
	message.Subject = o.subject
	if stream == "" {
		return false, o.js.Conn().PublishMsg(message)
	}
	_, err = o.js.PublishMsg(ctx, message)
	return err == nil, err
}

// keeps reports whether the subject's stream keeps what it acknowledges. An interest
// stream drops at once what none of its consumers wants.
func (o *publisher) keeps(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	wanted, _ := o.wanted.get(func() (bool, error) {
		name, err := o.stream(ctx)
		if err != nil {
			return false, err
		}
		// Credentials that may publish need not be allowed to ask, and the stream's word then stands.
		stream, err := o.js.Stream(ctx, name)
		if known := err == nil; !known || stream.CachedInfo().Config.Retention != jetstream.InterestPolicy {
			return true, nil
		}
		covers := func(filter string) bool { return triggerspec.Matches(filter, o.subject) }
		consumers, wanted := stream.ListConsumers(ctx), false
		for consumer := range consumers.Info() {
			filters := consumer.Config.FilterSubjects
			if len(filters) == 0 {
				filters = []string{cmp.Or(consumer.Config.FilterSubject, ">")}
			}
			wanted = wanted || slices.ContainsFunc(filters, covers)
		}
		return wanted, nil
	})
	return wanted
}

// publish tries until it succeeds, the message proves too large, or ctx ends. It
// tries once even then, so that a call that has finished is not made again.
func (s *subscription) publish(ctx context.Context, to *publisher, eventID string, message *nats.Msg) (acknowledged bool, err error) {
	backoff := delivery.NewBackoff(nil)
	for failed := 1; ; failed++ {
		acknowledged, err := to.send(context.WithoutCancel(ctx), message)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeMessageTooLarge {
			err = nats.ErrMaxPayload
		}
		if err == nil {
			return acknowledged, nil
		}
		s.sink.Warn(eventID, api.ReasonPublishFailed, fmt.Sprintf("cannot publish on %q: %v", to.subject, err))
		if errors.Is(err, nats.ErrMaxPayload) || !pause.For(ctx, backoff.Delay(failed)) {
			return false, err
		}
	}
}

// publishDeadLetter publishes a dead letter and reports whether a stream has stored it, or fails once
// ctx has ended. It waits even for a stream whose limit is too low: a message that is
// handed back would reach the function again at once.
func (s *subscription) publishDeadLetter(ctx context.Context, eventID string, letter *nats.Msg) (stored bool, err error) {
	backoff := delivery.NewBackoff(nil)
	for failed := 1; ; failed++ {
		acknowledged, err := s.publish(ctx, s.deadLetters, eventID, letter)
		if errors.Is(err, nats.ErrMaxPayload) {
			// It may fit without our headers.
			acknowledged, err = s.publish(ctx, s.deadLetters, eventID, &nats.Msg{Data: letter.Data})
		}
		if !errors.Is(err, nats.ErrMaxPayload) || !pause.For(ctx, backoff.Delay(failed)) {
			return acknowledged && s.deadLetters.keeps(context.WithoutCancel(ctx)), err
		}
	}
}

// A cached is the answer to a question that need be asked only once in lookupLifetime.
type cached[T any] struct {
	mu    sync.Mutex
	value T
	asked time.Time
}

func (c *cached[T]) get(ask func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.asked) > lookupLifetime {
		value, err := ask()
		if err != nil {
			return value, err
		}
		c.value, c.asked = value, time.Now()
	}
	return c.value, nil
}
