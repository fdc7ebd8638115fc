// Package nats feeds a trigger the messages of a JetStream stream.
package nats

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async/natsauth"
	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/spec/triggerspec"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	requestTimeout = 10 * time.Second
	// recheckInterval is how soon a change to the Secret, a Policy or the consumer is noticed.
	recheckInterval = 10 * time.Second
	// A server that leaves two pings unanswered, as on a lost node, is given up when the third is due.
	pingInterval   = 4 * time.Second
	dialsPerSecond = 3
	// maxSecretBytes has room for a system's whole bundle of authorities.
	maxSecretBytes = 256 << 10 // +limit=nats-secret-bytes
	// maxUnsentBytes is how much a connection holds for a server that is away.
	maxUnsentBytes = 256 << 10
)

// NewDriver returns the driver of NATS triggers. It dials only through guard.
func NewDriver(secrets client.Reader, guard *egress.Dialer) feed.Driver {
	b := connector{Secrets: secrets, Reach: guard.Reach, Dial: guard.Dial, budgets: newBudgets()}
	return feed.Driver{
		NewSource:     func() feed.Source { return feed.SourceFunc(b.Run) },
		Event:         newEvent,
		WantsResponse: func(t *v1alpha1.Trigger) bool { return t.Spec.NATS.ResponseSubject != "" },
		ClearStatus:   func(s *v1alpha1.TriggerStatus) { s.KeptMessages = 0 },
	}
}

// A connector connects triggers to their NATS servers.
type connector struct {
	// Secrets reads from the API server, since the component cannot list Secrets.
	Secrets client.Reader
	// Reach is what Policies say of a namespace's using the server at a HOST:PORT.
	Reach func(namespace, server string) policy.Reach
	// Dial refuses the addresses that a namespace may not reach, as an egress.Dialer does.
	Dial    func(ctx context.Context, namespace, server string) (net.Conn, error)
	budgets sharedBudgets
}

// Run feeds sink the messages of a trigger, until ctx ends.
func (b connector) Run(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) {
	feed.Retry(ctx, sink, func() error { return b.connect(ctx, trigger, sink) })
}

var errNewAccess = errors.New("the Secret or a Policy has changed")

// An access is what a subscription's right to its servers rests on.
type access struct {
	reach  []policy.Reach
	secret map[string][]byte
}

// connect runs one subscription. It returns nil if another should start at once.
func (b connector) connect(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) error {
	reach, err := b.reach(trigger)
	if err != nil {
		return err
	}
	secret, err := b.secret(ctx, trigger)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	incoming := &readLimiter{pool: b.budgets.incoming, namespace: trigger.Namespace}
	defer incoming.close()
	conn, err := b.dial(ctx, trigger, secret, sink, incoming, end)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer conn.Close()
	s, err := newSubscription(conn, trigger, sink, b.budgets, incoming)
	if err != nil {
		return err
	}
	consumer, err := s.ensureConsumer(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	s.keeper = newKeeper(s, consumer.CachedInfo())
	sink.SetReady()

	s.workers.Go(func() { s.keeper.run(ctx) })
	s.workers.Go(func() {
		for pause.For(ctx, recheckInterval) {
			if err := errors.Join(b.recheck(ctx, trigger, access{reach, secret}), s.recheck(ctx, consumer)); err != nil {
				end(err)
			}
		}
	})
	end(s.consume(ctx, consumer))
	s.workers.Wait()
	s.keeper.nakAll()
	_ = conn.FlushTimeout(time.Second) // What this fails to hand back returns by itself.
	if err := context.Cause(ctx); !errors.Is(err, errNewAccess) {
		return err
	}
	return nil
}

// recheck returns an error if a subscription must not go on as it began.
func (b connector) recheck(ctx context.Context, trigger *v1alpha1.Trigger, began access) error {
	switch current, err := b.secret(ctx, trigger); {
	case err == nil && !maps.EqualFunc(current, began.secret, bytes.Equal):
		return errNewAccess
	// Messages go on flowing while the API server is down.
	case err != nil && feed.Reason(err) != api.ReasonAPIServerUnavailable:
		return err
	}
	// Only dialling again tells whether a server that is no longer listed may still be used.
	reach, err := b.reach(trigger)
	if err == nil && !slices.Equal(reach, began.reach) {
		return errNewAccess
	}
	return err
}

// reach returns what Policies say of each of a trigger's servers, or an error if they deny one.
func (b connector) reach(trigger *v1alpha1.Trigger) ([]policy.Reach, error) {
	servers := triggerspec.Servers(&trigger.Spec)
	reach := make([]policy.Reach, len(servers))
	for i, server := range servers {
		reach[i] = b.Reach(trigger.Namespace, server.Address)
		if reach[i] == policy.Denied {
			return nil, refusal(egress.ErrDenied, server.Address)
		}
	}
	return reach, nil
}

// refusal explains why a server was not dialled, or is nil if it was. It does not say
// what a name resolves to.
func refusal(err error, server string) error {
	switch {
	case errors.Is(err, egress.ErrDenied):
		return feed.Problemf(api.ReasonPolicyViolation, "a Policy does not allow this namespace to connect to %s", server)
	case errors.Is(err, egress.ErrRefused):
		return feed.Problemf(api.ReasonForbidden, "%s", triggerspec.ExplainRefusal(server))
	case errors.Is(err, egress.ErrLocal):
		return feed.Problemf(api.ReasonForbidden, "cannot connect to %s: %w", server, egress.ErrLocal)
	}
	return nil
}

// secret returns the keys that a connection uses.
func (b connector) secret(ctx context.Context, trigger *v1alpha1.Trigger) (map[string][]byte, error) {
	name := trigger.Spec.NATS.SecretName
	if name == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var secret corev1.Secret
	switch err := b.Secrets.Get(ctx, client.ObjectKey{Namespace: trigger.Namespace, Name: name}, &secret); {
	case apierrors.IsNotFound(err):
		return nil, feed.Problemf(api.ReasonSecretNotFound, "the Secret %q does not exist in this namespace", name)
	case err != nil:
		return nil, fmt.Errorf("read the Secret %q: %w", name, err)
	}
	used, size := map[string][]byte{}, 0
	for _, key := range natsauth.Keys {
		used[key] = secret.Data[key]
		size += len(used[key])
	}
	if size > maxSecretBytes {
		return nil, feed.Problemf(api.ReasonInvalidSecret,
			"the credentials and certificates in the Secret %q pass %d KiB; keep only the server's own authority in ca.crt", name, maxSecretBytes>>10)
	}
	return used, nil
}

// dial returns a connection that reconnects by itself, and calls end if it cannot.
func (b connector) dial(
	ctx context.Context, trigger *v1alpha1.Trigger, secret map[string][]byte, sink feed.Sink, incoming *readLimiter, end func(error),
) (*nats.Conn, error) {
	spec := trigger.Spec.NATS
	var options []nats.Option
	if spec.SecretName != "" {
		var err error
		options, err = natsauth.Options(secret)
		if err != nil {
			return nil, feed.Problemf(api.ReasonInvalidSecret, "the Secret %q cannot be used: %w", spec.SecretName, err)
		}
	}
	// Each dial may ask the API server for a Service, and a URL may name hundreds.
	dials := rate.NewLimiter(dialsPerSecond, dialsPerSecond)
	conn, err := nats.Connect(spec.URL, append(options,
		nats.Name("simmer "+trigger.Namespace+"/"+trigger.Name),
		// Only the servers that the trigger names are dialled, and only through the guard.
		nats.IgnoreDiscoveredServers(), nats.SkipHostLookup(),
		nats.SetCustomDialer(dialer(func(_, server string) (net.Conn, error) {
			if err := dials.Wait(ctx); err != nil {
				return nil, err
			}
			conn, err := b.Dial(ctx, trigger.Namespace, server)
			if refused := refusal(err, server); refused != nil {
				sink.SetNotReady(refused) // The client tells nobody why it cannot reconnect.
				return nil, refused
			} else if err != nil {
				return nil, err
			}
			incoming.reset(false)
			return &limitedConn{conn, incoming, func() {
				end(feed.Problemf(api.ReasonOverBudget, "%w; send smaller messages, or lower parallelism", errTooMuchIncoming))
			}}, nil
		})),
		nats.Timeout(requestTimeout), nats.FlusherTimeout(requestTimeout), nats.PingInterval(pingInterval),
		nats.MaxReconnects(-1), nats.ReconnectWait(time.Second), nats.NoCallbacksAfterClientClose(),
		nats.ReconnectBufSize(maxUnsentBytes),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if ctx.Err() == nil { // Otherwise it was ended here, for a reason that this would hide.
				sink.SetNotReady(feed.Problemf(api.ReasonBrokerUnreachable, "lost the connection to %s: %v", spec.URL, err))
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			incoming.reset(true)
			sink.SetReady()
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			end(feed.Problemf(api.ReasonBrokerRefused, "%s closed the connection: %v", spec.URL, conn.LastError()))
		}),
		// This is the only word of a subject that the credentials do not allow.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			sink.Warn("", api.ReasonBrokerRefused, err.Error())
		}),
	)...)
	if feed.IsProblem(err) {
		return nil, err
	} else if err != nil {
		return nil, explain(err, "connect to "+spec.URL)
	}
	incoming.reset(true)
	return conn, nil
}

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

func explain(err error, attempt string) error {
	reason := api.ReasonBrokerUnreachable
	_, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		reason = api.ReasonStreamNotFound
	case errors.Is(err, nats.ErrNoResponders):
		return feed.Problemf(api.ReasonBrokerRefused, "cannot %s: JetStream is not enabled, or not yet ready", attempt)
	case answered, errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		reason = api.ReasonBrokerRefused
	}
	return feed.Problemf(reason, "cannot %s: %w", attempt, err)
}
