package messages

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
)

const (
	// lookupLifetime is how long it can take to notice that a stream now holds a subject.
	lookupLifetime = 5 * time.Second
	// codeMessageTooLarge is a stream's refusal of a message over its own limit.
	codeMessageTooLarge jetstream.ErrorCode = 10054
)

// An outlet publishes on one subject: durably if a stream holds it, and else to
// whoever is listening.
type outlet struct {
	js      jetstream.JetStream
	subject string

	mu       sync.Mutex
	holder   string
	lookedUp time.Time
}

func newOutlet(js jetstream.JetStream, subject string) *outlet {
	if subject == "" {
		return nil
	}
	return &outlet{js: js, subject: subject}
}

// stream names the stream that holds the subject, if one does.
func (o *outlet) stream(ctx context.Context) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.lookedUp) > lookupLifetime {
		holder, err := o.js.StreamNameBySubject(ctx, o.subject)
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return "", err
		}
		o.holder, o.lookedUp = holder, time.Now()
	}
	return o.holder, nil
}

func (o *outlet) send(ctx context.Context, message *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := o.stream(ctx)
	if err != nil {
		return err
	}
	message.Subject = o.subject
	if stream == "" {
		return o.js.Conn().PublishMsg(message)
	}
	_, err = o.js.PublishMsg(ctx, message)
	return err
}

// publish tries until it succeeds, the message proves too large, or ctx ends. It
// tries once even then, so that a call that has finished is not made again.
func (s *session) publish(ctx context.Context, to *outlet, eventID string, message *nats.Msg) error {
	backoff := delivery.NewBackoff(nil)
	for failed := 1; ; failed++ {
		err := to.send(context.WithoutCancel(ctx), message)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == codeMessageTooLarge {
			err = nats.ErrMaxPayload
		}
		if err == nil {
			return nil
		}
		s.sink.Warn(eventID, api.ReasonPublishFailed, fmt.Sprintf("cannot publish on %q: %v", to.subject, err))
		if errors.Is(err, nats.ErrMaxPayload) || !pause.For(ctx, backoff.Wait(failed)) {
			return err
		}
	}
}

// bury publishes a dead letter, or fails once ctx has ended. It waits even for a
// stream whose limit is too low: a message that is handed back would reach the
// function again at once.
func (s *session) bury(ctx context.Context, eventID string, letter *nats.Msg) error {
	backoff := delivery.NewBackoff(nil)
	for failed := 1; ; failed++ {
		err := s.publish(ctx, s.deadLetters, eventID, letter)
		if errors.Is(err, nats.ErrMaxPayload) {
			// It may fit without our headers.
			err = s.publish(ctx, s.deadLetters, eventID, &nats.Msg{Data: letter.Data})
		}
		if !errors.Is(err, nats.ErrMaxPayload) || !pause.For(ctx, backoff.Wait(failed)) {
			return err
		}
	}
}
