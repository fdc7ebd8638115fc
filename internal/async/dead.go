package async

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/async/reserved"
	"simmer.dev/simmer/internal/x/clip"
)

// The headers that a dead letter has beside its call's.
const (
	fieldAttempts = "Simmer-Attempts"
	fieldStatus   = "Simmer-Status"
	fieldReason   = "Simmer-Reason"
	fieldMessage  = "Simmer-Message"
)

const maxMessageBytes = 512

// Why there is no room for a dead letter.
var (
	errDeadLettersFull          = errors.New("the function has as many dead letters as it may")
	errNamespaceDeadLettersFull = errors.New("the namespace has as many dead letters as it may")
)

// A Failure is how a call's last attempt went.
type Failure struct {
	// Status is 0 if there was no answer.
	Status  int
	Reason  api.Reason
	Message string
}

// A DeadLetter is a call that has been given up.
type DeadLetter struct {
	*Call
	Failure
	Attempts int
	Time     time.Time

	stream   string
	sequence uint64
}

func (d *dispatcher) storeDeadLetter(ctx context.Context, letter *DeadLetter, key string) error {
	js, err := d.jetStream(ctx)
	if err != nil {
		return err
	}
	letter.Reason, letter.Message = api.Reason(oneLine(string(letter.Reason))), oneLine(letter.Message)
	message := letter.message(letter.queue().subject(deadSubject))
	message.Header.Set(fieldAttempts, strconv.Itoa(letter.Attempts))
	message.Header.Set(fieldStatus, strconv.Itoa(letter.Status))
	message.Header.Set(fieldReason, string(letter.Reason))
	message.Header.Set(fieldMessage, letter.Message)
	q := letter.queue()
	err = d.publish(ctx, js, deadStreams, q, message, key)
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if err := d.makeStream(ctx, js, deadStreams, q.all()); err != nil {
			q.function = ""
			// A worker of the first release may just have set the shared stream to discard its oldest.
			if err := d.makeStream(ctx, js, deadStreams, everyNamespace); err != nil {
				return err
			}
		}
		err = d.publish(ctx, js, deadStreams, q, message, key)
	}
	switch {
	case errors.Is(err, errSubjectFull) && q.function != "":
		return errDeadLettersFull
	case errors.Is(err, errSubjectFull), errors.Is(err, errStreamFull):
		return errNamespaceDeadLettersFull
	case errors.Is(err, errBytesFull):
		return fmt.Errorf("%w, since %w", errNamespaceDeadLettersFull, err)
	}
	return err
}

// oneLine makes a function's words fit for a header.
func oneLine(text string) string {
	return strings.Join(strings.Fields(clip.To(text, maxMessageBytes)), " ")
}

// DeadLetters yields those that a namespace has now, oldest first. It ends after an error.
func (b *Broker) DeadLetters(ctx context.Context, namespace string) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		for _, q := range []queue{{namespace: namespace}, everyFunction(namespace)} {
			if !b.yieldDeadLetters(ctx, q, yield) {
				return
			}
		}
	}
}

// yieldDeadLetters reports whether to go on after those of a queue.
func (b *Broker) yieldDeadLetters(ctx context.Context, q queue, yield func(*DeadLetter, error) bool) bool {
	name := q.stream(reserved.DeadStream)
	stream, err := b.stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return true
	} else if err != nil {
		yield(nil, err)
		return false
	}
	// A call that is retried may come back meanwhile.
	last := stream.CachedInfo().State.LastSeq
	for sequence := uint64(1); ; {
		message, err := stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(q.subject(deadSubject)))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && message.Sequence > last {
			return true
		} else if err != nil {
			yield(nil, fmt.Errorf("read the stream %s: %w", name, err))
			return false
		}
		if letter, err := parseDeadLetter(q.namespace, name, message); !yield(letter, err) || err != nil {
			return false
		}
		sequence = message.Sequence + 1
	}
}

func parseDeadLetter(namespace, stream string, message *jetstream.RawStreamMsg) (*DeadLetter, error) {
	call, callErr := parseCall(namespace, message.Header, message.Data)
	attempts, attemptsErr := strconv.Atoi(message.Header.Get(fieldAttempts))
	status, statusErr := strconv.Atoi(message.Header.Get(fieldStatus))
	if err := errors.Join(callErr, attemptsErr, statusErr); err != nil {
		return nil, fmt.Errorf("message %d of the stream %s is not a dead letter: %w", message.Sequence, stream, err)
	}
	return &DeadLetter{
		Call: call, Attempts: attempts, Time: message.Time, stream: stream, sequence: message.Sequence,
		Failure: Failure{status, api.Reason(message.Header.Get(fieldReason)), message.Header.Get(fieldMessage)},
	}, nil
}

// Retry makes a letter from DeadLetters a waiting call again, with the same ID.
func (b *Broker) Retry(ctx context.Context, letter *DeadLetter) error {
	if err := b.enqueue(ctx, letter.Call); err != nil {
		return err
	}
	return b.Delete(ctx, letter)
}

// Delete removes a letter from DeadLetters.
func (b *Broker) Delete(ctx context.Context, letter *DeadLetter) error {
	stream, err := b.stream(ctx, letter.stream)
	if err != nil {
		return err
	}
	return stream.DeleteMsg(ctx, letter.sequence)
}

func (b *Broker) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	js, err := b.jetStream(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", name, err)
	}
	return stream, nil
}
