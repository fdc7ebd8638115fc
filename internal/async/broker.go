package async

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"

	"simmer.dev/simmer/internal/async/natsauth"
	"simmer.dev/simmer/internal/x/fairshare"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/internal/x/secretdir"
)

const (
	// requestTimeout bounds each exchange with the broker.
	requestTimeout = 5 * time.Second
	retryPeriod    = 500 * time.Millisecond
	// A broker that leaves two pings unanswered, as on a lost node, is given up when the third is due.
	pingInterval = 4 * time.Second
	// After this many reconnects in vain, the credentials are read afresh.
	maxReconnects = 20
)

// Config says how to reach a broker.
type Config struct {
	// URL is the server's address. Several are separated by commas.
	URL string
	// Credentials is the folder of a mounted Secret, if the broker asks for any.
	Credentials string
}

// A Broker is a lasting connection. It is safe for concurrent use.
type Broker struct {
	log        logr.Logger
	connection atomic.Pointer[connection]
	// unprepared bounds the log lines about calls that go to the shared stream.
	unprepared rate.Sometimes
	// streams holds an *openStream by name, and turns lets one publisher at a time count a stream's messages.
	streams *cache.Expiring
	turns   *fairshare.Budget
}

// A connection has JetStream, or else the reason why there is none.
type connection struct {
	js  jetstream.JetStream
	err error
}

// Connect returns at once, and keeps a connection until ctx ends. So a broker
// that is down stops only what needs it.
func Connect(ctx context.Context, config Config) *Broker {
	b := &Broker{
		log: logr.FromContextOrDiscard(ctx), unprepared: rate.Sometimes{Interval: time.Minute},
		streams: cache.NewExpiring(), turns: fairshare.New(math.MaxInt32, 1),
	}
	b.connection.Store(&connection{err: errors.New("the broker has not answered yet")})
	go func() {
		for {
			err := fmt.Errorf("connect to the broker: %w", b.connectAndWait(ctx, config))
			if last := b.connection.Swap(&connection{err: err}); ctx.Err() == nil && (last.err == nil || last.err.Error() != err.Error()) {
				b.log.Error(err, "Async calls can be neither stored nor run")
			}
			if !pause.For(ctx, retryPeriod) {
				return
			}
		}
	}()
	return b
}

// connectAndWait connects, and returns why the connection has ended.
func (b *Broker) connectAndWait(ctx context.Context, config Config) error {
	options, err := readCredentials(config.Credentials)
	if err != nil {
		return fmt.Errorf("the Secret with its credentials: %w", err)
	}
	closed := make(chan struct{})
	conn, err := nats.Connect(config.URL, append(options,
		nats.Name("simmer"), nats.Timeout(requestTimeout), nats.FlusherTimeout(requestTimeout), nats.PingInterval(pingInterval),
		nats.MaxReconnects(maxReconnects), nats.ReconnectWait(retryPeriod),
		// A call that was refused must not be sent later from memory.
		nats.ReconnectBufSize(-1),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // Only a wake can be dropped.
				b.log.Error(err, "The broker reports an error")
			}
		}),
	)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return err
	}
	b.connection.Store(&connection{js: js})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-closed:
		return errors.Join(nats.ErrConnectionClosed, conn.LastError())
	}
}

func readCredentials(dir string) ([]nats.Option, error) {
	if dir == "" {
		return nil, nil
	}
	secret, err := secretdir.Read(dir)
	if err != nil {
		return nil, err
	}
	return natsauth.Options(secret)
}

// jetStream waits for a connection, for at most requestTimeout.
func (b *Broker) jetStream(ctx context.Context) (jetstream.JetStream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		connection := b.connection.Load()
		if connection.js != nil && connection.js.Conn().IsConnected() {
			return connection.js, nil
		}
		if !pause.For(ctx, retryPeriod/10) {
			return nil, cmp.Or(connection.err, errors.New("the connection to the broker is lost"))
		}
	}
}
