package async

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/version"

	"simmer.dev/simmer/internal/async/reserved"
)

const (
	// deadLetterAge is how long a dead letter is kept.
	deadLetterAge = 14 * 24 * time.Hour // +limit=dead-letter-age
	// namespaceBacklogs is how many functions' backlogs a namespace may have in all.
	namespaceBacklogs = 5 // +limit=async-namespace-backlog-factor

	// In an account with max_bytes_required, a stream has requiredMaxBytes, or less so that streamsPerAccount fit.
	requiredMaxBytes  = 256 << 20 // +limit=async-stream-bytes
	streamsPerAccount = 16

	codeMaxBytesRequired jetstream.ErrorCode = 10113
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

// all is everyNamespace or the everyFunction that has the queue.
func (q queue) all() queue {
	if q.function == "" {
		return everyNamespace
	}
	return everyFunction(q.namespace)
}

// A kind is what the streams of calls, or those of dead letters, have in common.
type kind struct {
	stream, subject string
	retention       jetstream.RetentionPolicy
	maxAge          time.Duration
}

var (
	callStreams = kind{reserved.CallStream, callSubject, jetstream.WorkQueuePolicy, 0}
	deadStreams = kind{reserved.DeadStream, deadSubject, jetstream.LimitsPolicy, deadLetterAge}
)

// checkStream says, to follow its name, why a stream that somebody else has set up could lose messages or miss them.
func (k kind) checkStream(config jetstream.StreamConfig, all queue) error {
	var want string
	switch subject := all.subject(k.subject); {
	case !slices.Equal(config.Subjects, []string{subject}):
		want = "only the subject " + subject
	case config.Retention != k.retention:
		want = "the retention " + k.retention.String()
	case config.Storage != jetstream.FileStorage:
		want = "file storage"
	case config.MaxAge != 0 && k.maxAge == 0:
		want = "no max_age"
	default:
		return nil
	}
	return fmt.Errorf("must have %s; correct it, or delete it so that Simmer makes it", want)
}

// makeStreams takes everyNamespace or an everyFunction. Calls come last, so none lacks a place for its dead letter.
func (d *dispatcher) makeStreams(ctx context.Context, js jetstream.JetStream, all queue) error {
	if err := d.makeStream(ctx, js, deadStreams, all); err != nil {
		return err
	}
	return d.makeStream(ctx, js, callStreams, all)
}

// makeStream creates a stream, or brings its limits and replicas in line.
func (d *dispatcher) makeStream(ctx context.Context, js jetstream.JetStream, k kind, all queue) error {
	name := all.stream(k.stream)
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{
			Name: name, Subjects: []string{all.subject(k.subject)}, Retention: k.retention, MaxAge: k.maxAge,
			Storage: jetstream.FileStorage, Replicas: d.Replicas,
		}
		d.limitsFor(js, all, config).setIn(&config)
		err = saveStream(ctx, js, js.CreateStream, config, 0)
	} else if err == nil {
		err = d.updateStream(ctx, js, k, all, stream)
	}
	if err != nil {
		return fmt.Errorf("make the stream %s: %w", name, err)
	}
	return nil
}

// updateStream keeps all that an administrator has set but the limits on messages, and takes no replica away.
func (d *dispatcher) updateStream(ctx context.Context, js jetstream.JetStream, k kind, all queue, stream jetstream.Stream) error {
	old := stream.CachedInfo().Config
	if err := k.checkStream(old, all); err != nil {
		return fmt.Errorf("it exists, and %w", err)
	}
	config := old
	config.Replicas = max(old.Replicas, d.Replicas)
	wanted := d.limitsFor(js, all, config)
	wanted.setIn(&config)
	if reflect.DeepEqual(config, old) {
		return nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(config.Subjects[0]))
	if err != nil {
		return err
	}
	// The broker would delete what is beyond limits of its own, and calls go on arriving until it has them.
	var headroom int64
	if old.MaxMsgsPerSubject < 0 || wanted.perSubject < old.MaxMsgsPerSubject {
		headroom = wanted.perSubject / 2
	}
	if wanted.check(info.State, headroom) != nil {
		wanted.byPublishers = true
		wanted.setIn(&config)
	}
	if reflect.DeepEqual(config, old) {
		return nil
	}
	d.streams.Delete(config.Name)
	return saveStream(ctx, js, js.UpdateStream, config, int64(info.State.Bytes))
}

// limitsFor leaves a replicated stream's limits to its publishers if its replicas could disagree on them.
// Having met an old server, a worker never hands them back, since a cluster is upgraded one server at a time.
func (d *dispatcher) limitsFor(js jetstream.JetStream, all queue, config jetstream.StreamConfig) limits {
	l := limits{perSubject: int64(d.Backlog), total: namespaceBacklogs * int64(d.Backlog)}
	if all == everyNamespace {
		l.total = -1
	}
	server, err := version.ParseSemantic(js.Conn().ConnectedServerVersion())
	isOld := err != nil || server.LessThan(leaderEnforcesLimits)
	if isOld && err == nil {
		d.metOldServer.Store(true)
	}
	l.byPublishers = config.Replicas > 1 && (isOld || d.metOldServer.Load() && limitsOf(config).byPublishers)
	return l
}

// saveStream creates or updates a stream that holds so many bytes. A limit in bytes reserves
// that much of the broker's disk, so a stream gets one only if the account demands it.
func saveStream(ctx context.Context, js jetstream.JetStream, save func(context.Context, jetstream.StreamConfig) (jetstream.Stream, error),
	config jetstream.StreamConfig, held int64,
) error {
	_, err := save(ctx, config)
	if refusal, refused := errors.AsType[*jetstream.APIError](err); !refused || refusal.ErrorCode != codeMaxBytesRequired {
		return err
	}
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return fmt.Errorf("read the account's limits: %w", err)
	}
	// A tier counts a stream's bytes once, and a plain account for each replica.
	allowed, copies := account.Limits, int64(config.Replicas)
	if tier, ok := account.Tiers[fmt.Sprint("R", config.Replicas)]; ok {
		allowed, copies = tier.Limits, 1
	}
	config.MaxBytes = requiredMaxBytes
	for _, limit := range []int64{allowed.StoreMaxStreamBytes, allowed.MaxStore / copies / streamsPerAccount} {
		if limit > 0 {
			config.MaxBytes = min(config.MaxBytes, limit)
		}
	}
	config.MaxBytes = max(config.MaxBytes, 2*held) // The broker would delete what is beyond it.
	_, err = save(ctx, config)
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
