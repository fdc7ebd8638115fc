package async

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/version"
)

// Why a stream has no room for a message.
var (
	errSubjectFull = errors.New("the subject has as many messages as it may")
	errStreamFull  = errors.New("the stream has as many messages as it may")
	errBytesFull   = errors.New("the stream holds as many bytes as it may")
)

// leaderEnforcesLimits is the first version of NATS in which only a stream's leader refuses a message
// for a limit. Before it each replica decides, and one that is catching up can decide otherwise.
var leaderEnforcesLimits = version.MustParseSemantic("2.12.3")

// limits bound a stream's messages. What is beyond them is refused, since all that a stream holds has been acknowledged.
type limits struct {
	// total is -1 if only subjects are limited.
	perSubject, total int64
	// byPublishers says that the stream takes every message, and that publishers count before they send one.
	byPublishers bool
}

// Publishers find their limits at the end of a stream's description, since NATS 2.9 has no metadata.
const limitsFormat = " [simmer: max_msgs_per_subject=%d max_msgs=%d]"

var limitsPattern = regexp.MustCompile(` ?\[simmer: max_msgs_per_subject=(\d+) max_msgs=(-?\d+)\]`)

// setIn changes only the settings that limit messages.
func (l limits) setIn(config *jetstream.StreamConfig) {
	config.Description = limitsPattern.ReplaceAllString(config.Description, "")
	config.Discard, config.DiscardNewPerSubject = jetstream.DiscardNew, !l.byPublishers
	config.MaxMsgsPerSubject, config.MaxMsgs = l.perSubject, l.total
	if l.byPublishers {
		config.Description += fmt.Sprintf(limitsFormat, l.perSubject, l.total)
		config.MaxMsgsPerSubject, config.MaxMsgs = -1, -1
	}
}

func limitsOf(config jetstream.StreamConfig) limits {
	match := limitsPattern.FindStringSubmatch(config.Description)
	if match == nil {
		return limits{perSubject: config.MaxMsgsPerSubject, total: config.MaxMsgs}
	}
	perSubject, _ := strconv.ParseInt(match[1], 10, 64) // One that is out of range is the largest.
	total, _ := strconv.ParseInt(match[2], 10, 64)
	return limits{perSubject, total, true}
}

// check says which limit is passed by the messages of state, with as many more of a subject that it lists.
func (l limits) check(state jetstream.StreamState, more int64) error {
	for _, count := range state.Subjects {
		if int64(count)+more > l.perSubject {
			return errSubjectFull
		}
	}
	if l.total >= 0 && int64(state.Msgs)+more > l.total {
		return errStreamFull
	}
	return nil
}

// An openStream is a stream as a publisher last found it.
type openStream struct {
	// Stream is for whoever has the stream's turn.
	jetstream.Stream
	conn   *nats.Conn
	limits limits
}

// publish stores a message in one of a queue's streams, within its limits. The broker keeps
// only one message with a key.
func (b *Broker) publish(ctx context.Context, js jetstream.JetStream, k kind, q queue, message *nats.Msg, key string) error {
	name := q.stream(k.stream)
	message.Subject = q.subject(k.subject)
	stream, err := b.openStream(ctx, js, k, q)
	if err != nil {
		return err
	}
	if stream.limits.byPublishers {
		// Each count must see this process's last message.
		if err := b.turns.Acquire(ctx, name, 1); err != nil {
			return err
		}
		defer b.turns.Release(name, 1)
		if err := stream.checkRoom(ctx, message); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = js.PublishMsg(ctx, message, jetstream.WithMsgID(key), jetstream.WithRetryAttempts(0))
	// The server has one code for every write that fails.
	switch refusal, refused := errors.AsType[*jetstream.APIError](err); {
	case !refused:
	case strings.Contains(refusal.Description, "maximum messages per subject"):
		return errSubjectFull
	case strings.Contains(refusal.Description, "maximum messages"):
		return errStreamFull
	case strings.Contains(refusal.Description, "maximum bytes"):
		return errBytesFull
	}
	return err
}

// openStream reads a stream's settings at most once in a pollPeriod.
func (b *Broker) openStream(ctx context.Context, js jetstream.JetStream, k kind, q queue) (*openStream, error) {
	name := q.stream(k.stream)
	if known, ok := b.streams.Get(name); ok && known.(*openStream).conn == js.Conn() {
		return known.(*openStream), nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, infoError(name, err)
	}
	config := stream.CachedInfo().Config
	if err := k.checkStream(config, q.all()); err != nil {
		return nil, fmt.Errorf("%w: the stream %s %w", jetstream.ErrNoStreamResponse, name, err)
	}
	opened := &openStream{stream, js.Conn(), limitsOf(config)}
	b.streams.Set(name, opened, pollPeriod)
	return opened, nil
}

func (s *openStream) checkRoom(ctx context.Context, message *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := s.Info(ctx, jetstream.WithSubjectFilter(message.Subject))
	if err != nil {
		return infoError(s.CachedInfo().Config.Name, err)
	}
	// Replicas would judge a limit in bytes too, so an eighth of it is left for other publishers' messages.
	if limit := info.Config.MaxBytes; limit > 0 && int64(info.State.Bytes)+int64(message.Size()) > limit-limit/8 {
		return errBytesFull
	}
	return s.limits.check(info.State, 1)
}

// infoError is no jetstream.APIError, which would say that the broker has refused the message for good.
func infoError(stream string, err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("%w: there is no stream %s", jetstream.ErrNoStreamResponse, stream)
	}
	return fmt.Errorf("read the stream %s: %s", stream, err.Error())
}
