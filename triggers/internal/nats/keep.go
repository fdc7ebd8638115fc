package nats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	// namespaceKept is how many messages the triggers of a namespace may keep.
	namespaceKept = 10_000            // +limit=nats-failed-messages-namespace
	totalKept     = 4 * namespaceKept // +limit=nats-failed-messages-total

	// JetStream's words for "in progress", and for "send it again in a second".
	replyInProgress = "+WPI"
	replyNak        = `-NAK {"delay":1000000000}`
)

// A keeper leaves in their stream the messages that were given up and have no dead letter.
//
// A work-queue or interest stream deletes a message on any final answer. So these get
// none: they stay in progress for as long as the subscription lasts, and return to the next.
// Each widens the consumer's limit of unanswered messages by one, and so holds up no other.
type keeper struct {
	*subscription
	stream string

	mu sync.Mutex
	// replies has the subject on which each kept message is answered, by its sequence.
	replies map[uint64]string
	// returning is how many of the messages that the last subscription kept have yet to come.
	returning int32

	// updating guards config, which is the consumer's.
	updating sync.Mutex
	config   jetstream.ConsumerConfig

	// limited is what the stream last said of having limits as its retention.
	limited cached[bool]
}

func newKeeper(s *subscription, consumer *jetstream.ConsumerInfo) *keeper {
	return &keeper{
		subscription: s, stream: consumer.Stream, config: consumer.Config,
		replies: map[uint64]string{}, returning: min(s.sink.Status().KeptMessages, int32(consumer.NumAckPending)),
	}
}

// refreshIfKept takes the new reply subject of a message that is kept already, and reports whether it is.
// A server that restarts sends those again.
func (k *keeper) refreshIfKept(message jetstream.Msg, origin *jetstream.MsgMetadata) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, kept := k.replies[origin.Sequence.Stream]
	if kept {
		k.replies[origin.Sequence.Stream] = message.Reply()
	}
	return kept
}

// takeReturning counts a message that the last subscription kept, and reports whether it is one.
// Those come before any new one, which would wait long if each had all its attempts again.
func (k *keeper) takeReturning(origin *jetstream.MsgMetadata) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.returning == 0 || origin.NumDelivered == 1 {
		return false
	}
	k.returning--
	return true
}

// retainsAcked reports whether the stream is known to hold a message that has had its final answer.
func (k *keeper) retainsAcked(ctx context.Context) bool {
	limited, _ := k.limited.get(func() (bool, error) {
		stream, err := k.js.Stream(ctx, k.stream)
		return err == nil && stream.CachedInfo().Config.Retention == jetstream.LimitsPolicy, nil
	})
	return limited
}

// keep takes over a message that was given up. It fails only if ctx ends while the
// namespace has as many as it may.
func (k *keeper) keep(ctx context.Context, message jetstream.Msg, sequence uint64, eventID string, result delivery.Result) error {
	namespace := k.trigger.Namespace
	if !k.budgets.kept.TryAcquire(namespace, 1) {
		k.sink.SetNotReady(feed.Problemf(api.ReasonOverBudget,
			"this namespace's triggers keep as many messages as they may, at most %d; %s", namespaceKept, keptRemedy))
		if err := k.budgets.kept.Acquire(ctx, namespace, 1); err != nil {
			return err
		}
		k.sink.SetReady()
	}
	k.mu.Lock()
	if _, twice := k.replies[sequence]; twice {
		k.budgets.kept.Release(namespace, 1)
	}
	k.replies[sequence] = message.Reply()
	k.mu.Unlock()
	k.sink.Warn(eventID, api.ReasonMessageKept, fmt.Sprintf("message %d stays in the stream %q, since no stream has a dead letter for it; %s. %s: %s",
		sequence, k.stream, keptRemedy, result.Reason, result.Message))
	k.reportKept(ctx)
	return nil
}

const keptRemedy = "mend the function or set a deadLetterSubject that a stream holds, and any edit of the trigger tries again"

// reportKept tells the trigger's status and its consumer how many messages are kept.
func (k *keeper) reportKept(ctx context.Context) {
	k.updating.Lock()
	defer k.updating.Unlock()
	k.mu.Lock()
	kept, returning := len(k.replies), k.returning
	k.mu.Unlock()
	if total := int32(kept) + returning; total != k.sink.Status().KeptMessages {
		k.sink.SetStatus(func(s *v1alpha1.TriggerStatus) { s.KeptMessages = total })
	}

	config := k.config
	config.MaxAckPending = k.parallelism + kept
	if config.MaxAckPending == k.config.MaxAckPending {
		return
	}
	if _, err := k.js.UpdateConsumer(ctx, k.stream, config); err == nil {
		k.config = config
	} else if ctx.Err() == nil {
		k.sink.Warn("", api.ReasonBrokerRefused, fmt.Sprintf("kept messages hold up others, since the consumer's limit cannot be raised: %v", err))
	}
}

// limitReturning takes how many messages the consumer has unanswered. No more than those can return.
func (k *keeper) limitReturning(count int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.returning = min(k.returning, int32(max(count-len(k.replies), 0)))
}

// run keeps the messages in progress until ctx ends.
func (k *keeper) run(ctx context.Context) {
	for ok := true; ok; ok = pause.For(ctx, progressInterval) {
		k.replyToAll(replyInProgress)
		k.reportKept(ctx)
	}
}

// nakAll ends the keeper's work. Nothing may be kept afterwards.
func (k *keeper) nakAll() {
	k.replyToAll(replyNak)
	k.budgets.kept.Release(k.trigger.Namespace, int64(len(k.replies)))
}

func (k *keeper) replyToAll(answer string) {
	k.mu.Lock()
	replies := slices.Collect(maps.Values(k.replies))
	k.mu.Unlock()
	for _, reply := range replies {
		_ = k.js.Conn().Publish(reply, []byte(answer)) // At worst, the message comes again after ackWait.
	}
}
