package delivery

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"simmer.dev/simmer/internal/x/hedge"
)

const (
	connectTimeout = 10 * time.Second
	maxIdle        = 256
	idleTimeout    = 30 * time.Second

	// A router that has sent nothing for pingAfter is pinged, and given up after silenceLimit in all.
	pingAfter    = 3 * time.Second
	silenceLimit = 12 * time.Second // +limit=delivery-router-silence
)

// transports lends each call a transport, and so a connection, of its own. They speak HTTP/2,
// since only its pings tell a router on a lost node from one whose function is slow. If calls
// shared a connection, the unread bodies of one stalled function would use up its window.
type transports struct {
	model *http.Transport

	mu   sync.Mutex
	idle []*http.Transport // the last used last
}

func newTransports(identity *tls.Config) *transports {
	dialer := tls.Dialer{Config: identity.Clone()}
	dialer.Config.NextProtos = []string{"h2", "http/1.1"}
	return &transports{model: &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return hedge.Dial(ctx, connectTimeout, func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
		},
		ForceAttemptHTTP2:  true,
		HTTP2:              &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: silenceLimit - pingAfter},
		DisableCompression: true,
		IdleConnTimeout:    idleTimeout,
	}}
}

func (t *transports) take() *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == 0 {
		return t.model.Clone()
	}
	last := t.idle[len(t.idle)-1]
	t.idle = t.idle[:len(t.idle)-1]
	return last
}

// put takes back a transport whose call has ended.
func (t *transports) put(transport *http.Transport) {
	t.mu.Lock()
	keep := len(t.idle) < maxIdle
	if keep {
		t.idle = append(t.idle, transport)
	}
	t.mu.Unlock()
	if !keep {
		transport.CloseIdleConnections()
	}
}
