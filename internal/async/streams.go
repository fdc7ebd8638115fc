package async

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/internal/async/reserved"
)

const (
	// deadLetterAge is how long a dead letter is kept.
	deadLetterAge = 14 * 24 * time.Hour // +limit=dead-letter-age
	// namespaceBacklogs is how many functions' backlogs a namespace may have in all.
	namespaceBacklogs = 5 // +limit=async-namespace-backlog-factor
)

// A queue is a subject of calls. Without a function it is the namespace's subject in
// the shared streams, and else the function's in those of its namespace.
type queue struct{ namespace, function string }

// queueOf is the reverse of subject, for calls.
func queueOf(subject string) queue {
	namespace, token, _ := strings.Cut(strings.TrimPrefix(subject, callSubject), ".")
	return queue{namespace, strings.ReplaceAll(token, "_", ".")}
}

// token is the last of the queue's subject, and names its consumer. No name holds "_".
func (q queue) token() string {
	if q.function == "" {
		return q.namespace
	}
	return strings.ReplaceAll(q.function, ".", "_")
}

// subject takes callSubject or deadSubject.
func (q queue) subject(prefix string) string {
	if q.function == "" {
		return prefix + q.namespace
	}
	return prefix + q.namespace + "." + q.token()
}

// stream takes reserved.CallStream or reserved.DeadStream.
func (q queue) stream(shared string) string {
	if q.function == "" {
		return shared
	}
	return shared + "_" + q.namespace
}

// everyFunction stands for all the queues in a namespace's own streams.
func everyFunction(namespace string) queue { return queue{namespace, "*"} }

// everyNamespace stands for all the queues in the shared streams.
var everyNamespace = queue{namespace: "*"}

// streamConfig describes a stream that refuses what is beyond its limits, since all
// that it holds has been acknowledged. A limit in bytes would reserve that much disk.
func (w *Worker) streamConfig(all queue, shared, prefix string) jetstream.StreamConfig {
	maxMessages := namespaceBacklogs * w.Backlog
	if all == everyNamespace {
		maxMessages = -1
	}
	return jetstream.StreamConfig{
		Name: all.stream(shared), Subjects: []string{all.subject(prefix)}, Storage: jetstream.FileStorage, Replicas: w.Replicas,
		MaxMsgs: int64(maxMessages), MaxMsgsPerSubject: int64(w.Backlog), Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	}
}

func (w *Worker) deadConfig(all queue) jetstream.StreamConfig {
	config := w.streamConfig(all, reserved.DeadStream, deadSubject)
	config.MaxAge = deadLetterAge
	return config
}

// makeStreams takes everyNamespace or an everyFunction. Calls come last, so none lacks a place for its dead letter.
func (w *Worker) makeStreams(ctx context.Context, js jetstream.JetStream, all queue) error {
	if err := makeStream(ctx, js, w.deadConfig(all)); err != nil {
		return err
	}
	calls := w.streamConfig(all, reserved.CallStream, callSubject)
	calls.Retention = jetstream.WorkQueuePolicy
	return makeStream(ctx, js, calls)
}

// makeStream creates a stream, or brings its limits and replicas in line.
func makeStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = js.CreateStream(ctx, config)
	} else if err == nil {
		err = updateStream(ctx, js, stream, config)
	}
	if err != nil {
		return fmt.Errorf("make the stream %s: %w", config.Name, err)
	}
	return nil
}

// updateStream keeps the old limits while the stream holds more than the new ones
// allow, since the broker would delete the difference.
func updateStream(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, config jetstream.StreamConfig) error {
	old := stream.CachedInfo().Config
	if old.MaxMsgsPerSubject == config.MaxMsgsPerSubject && old.Replicas == config.Replicas && old.Discard == config.Discard {
		return nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(config.Subjects[0]))
	if err != nil {
		return err
	}
	fits := config.MaxMsgs < 0 || int64(info.State.Msgs) <= config.MaxMsgs
	for _, count := range info.State.Subjects {
		fits = fits && int64(count) <= config.MaxMsgsPerSubject
	}
	if !fits {
		config.MaxMsgs, config.MaxMsgsPerSubject = old.MaxMsgs, old.MaxMsgsPerSubject
	}
	_, err = js.UpdateStream(ctx, config)
	return err
}

// deleteStreams deletes those of a namespace, unless either holds anything.
func deleteStreams(ctx context.Context, js jetstream.JetStream, namespace string) error {
	all := everyFunction(namespace)
	var empty []string
	for _, name := range []string{all.stream(reserved.CallStream), all.stream(reserved.DeadStream)} {
		switch stream, err := js.Stream(ctx, name); {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return fmt.Errorf("open the stream %s: %w", name, err)
		case stream.CachedInfo().State.Msgs > 0:
			return nil
		default:
			empty = append(empty, name)
		}
	}
	for _, name := range empty {
		if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("delete the stream %s: %w", name, err)
		}
	}
	return nil
}

// limitError returns one of two errors if the broker refused a message for a limit of
// its subject or of its stream, and else nil. The server has one code for every write that fails.
func limitError(err, ofSubject, ofStream error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case refused && strings.Contains(refusal.Description, "maximum messages per subject"):
		return ofSubject
	case refused && strings.Contains(refusal.Description, "maximum messages"):
		return ofStream
	}
	return nil
}
