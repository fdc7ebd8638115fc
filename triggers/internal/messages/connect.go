// Package messages feeds a trigger the messages of a JetStream stream.
package messages

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/egress"
	"simmer.dev/simmer/internal/natsauth"
	"simmer.dev/simmer/internal/pause"
	"simmer.dev/simmer/internal/triggerspec"
	"simmer.dev/simmer/triggers/internal/feed"
)

const (
	requestTimeout = 10 * time.Second
	// reviewInterval is how soon a change to the Secret, a Policy or the consumer is noticed.
	reviewInterval = 10 * time.Second
)

// Brokers connects triggers to their NATS servers.
type Brokers struct {
	// Secrets reads from the API server, since the component cannot list Secrets.
	Secrets client.Reader
	// Permit returns an error if a namespace may not use the server at a HOST:PORT.
	Permit func(namespace, server string) error
	// Dial refuses the addresses that no tenant may reach.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Run feeds sink the messages of a trigger, until ctx ends.
func (b Brokers) Run(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) {
	feed.Persist(ctx, sink, func() error { return b.connect(ctx, trigger, sink) })
}

var errNewSecret = errors.New("the Secret has changed")

// connect runs one session. It returns nil if another should start at once.
func (b Brokers) connect(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) error {
	if err := b.permit(trigger); err != nil {
		return err
	}
	secret, err := b.secret(ctx, trigger)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := b.dial(ctx, trigger, secret, sink, end)
	if err != nil {
		return err
	}
	defer conn.Close()
	s, err := newSession(conn, trigger, sink)
	if err != nil {
		return err
	}
	consumer, err := s.subscribe(ctx)
	if err != nil {
		return err
	}
	sink.Ready()

	s.workers.Go(func() {
		for pause.For(ctx, reviewInterval) {
			if err := errors.Join(b.review(ctx, trigger, secret), s.review(ctx, consumer)); err != nil {
				end(err)
			}
		}
	})
	end(s.consume(ctx, consumer))
	s.workers.Wait()
	_ = conn.FlushTimeout(time.Second) // What this fails to hand back returns by itself.
	if err := context.Cause(ctx); !errors.Is(err, errNewSecret) {
		return err
	}
	return nil
}

// review returns an error if a session must not go on as it began.
func (b Brokers) review(ctx context.Context, trigger *v1alpha1.Trigger, secret map[string][]byte) error {
	switch current, err := b.secret(ctx, trigger); {
	case err == nil && !equality.Semantic.DeepEqual(current, secret):
		return errNewSecret
	// Messages go on flowing while the API server is down.
	case err != nil && feed.Reason(err) != api.ReasonAPIServerUnavailable:
		return err
	}
	return b.permit(trigger)
}

func (b Brokers) permit(trigger *v1alpha1.Trigger) error {
	servers, err := triggerspec.Servers(trigger.Spec.NATS.URL)
	if err != nil {
		return feed.Problemf(api.ReasonInvalidTrigger, "spec.nats.url: %w", err)
	}
	for _, server := range servers {
		if err := b.Permit(trigger.Namespace, server); err != nil {
			return err
		}
	}
	return nil
}

func (b Brokers) secret(ctx context.Context, trigger *v1alpha1.Trigger) (map[string][]byte, error) {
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
	return secret.Data, nil
}

// dial returns a connection that mends itself, and calls end if it cannot.
func (b Brokers) dial(ctx context.Context, trigger *v1alpha1.Trigger, secret map[string][]byte, sink feed.Sink, end func(error)) (*nats.Conn, error) {
	spec := trigger.Spec.NATS
	var options []nats.Option
	if spec.SecretName != "" {
		var err error
		if options, err = natsauth.Options(secret); err != nil {
			return nil, feed.Problemf(api.ReasonInvalidSecret, "the Secret %q cannot be used: %w", spec.SecretName, err)
		}
	}
	conn, err := nats.Connect(spec.URL, append(options,
		nats.Name("simmer "+trigger.Namespace+"/"+trigger.Name),
		// Only the servers that the trigger names are dialled, and only through the guard.
		nats.IgnoreDiscoveredServers(), nats.SkipHostLookup(),
		nats.SetCustomDialer(dialer(func(network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return b.Dial(ctx, network, within(trigger.Namespace, address))
		})),
		nats.Timeout(requestTimeout), nats.FlusherTimeout(requestTimeout), nats.PingInterval(reviewInterval),
		nats.MaxReconnects(-1), nats.ReconnectWait(time.Second), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			sink.Stalled(feed.Problemf(api.ReasonBrokerUnreachable, "lost the connection to %s: %v", spec.URL, err))
		}),
		nats.ReconnectHandler(func(*nats.Conn) { sink.Ready() }),
		nats.ClosedHandler(func(conn *nats.Conn) {
			end(feed.Problemf(api.ReasonBrokerRefused, "%s closed the connection: %v", spec.URL, conn.LastError()))
		}),
		// This is the only word of a subject that the credentials do not allow.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			sink.Warn("", api.ReasonBrokerRefused, err.Error())
		}),
	)...)
	if err != nil {
		return nil, explain(err, "connect to "+spec.URL)
	}
	return conn, nil
}

// within gives a HOST:PORT the meaning that it has for a namespace's own pods. Here,
// a bare name would be that of a Service beside Simmer.
func within(namespace, address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, ".:") || strings.EqualFold(host, "localhost") {
		return address
	}
	return net.JoinHostPort(host+"."+namespace+".svc", port)
}

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

func explain(err error, attempt string) error {
	reason := api.ReasonBrokerUnreachable
	_, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		reason = api.ReasonStreamNotFound
	case errors.Is(err, egress.ErrLocal):
		reason = api.ReasonForbidden
	case errors.Is(err, nats.ErrNoResponders):
		return feed.Problemf(api.ReasonBrokerRefused, "cannot %s: JetStream is not enabled, or not yet ready", attempt)
	case answered, errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		reason = api.ReasonBrokerRefused
	}
	return feed.Problemf(reason, "cannot %s: %w", attempt, err)
}
