// Package invoke admits the connections on which users call functions through
// the API server, as package invocation describes.
package invoke

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/router/internal/memory"
)

// maxWatchLag is how long a key may wait for the cache to hear of its Invocation.
const maxWatchLag = 5 * time.Second // +limit=invocation-propagation-time

// tunnelBytes is what a connection is charged for its buffers, and for the heads that it
// may begin, which nothing counts as they arrive.
const tunnelBytes = 2 << 20

// A Listener is an HTTP handler that takes WebSockets from the holders of Invocations,
// and a listener that yields each as a connection.
type Listener struct {
	invocations   client.Reader
	calls         *memory.Calls
	lookupTimeout time.Duration
	accepted      chan net.Conn
	closed        chan struct{}
	close         func()
}

// NewListener returns a Listener. Anyone may try a key, so invocations must be a cache: reads
// of the API server would need a limit, which strangers could then use up.
func NewListener(invocations client.Reader, calls *memory.Calls) *Listener {
	closed := make(chan struct{})
	return &Listener{
		invocations: invocations, calls: calls, lookupTimeout: maxWatchLag,
		accepted: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) }),
	}
}

// FromRequest returns the Invocation that admitted a request's connection, if a Listener yielded it.
func FromRequest(r *http.Request) *v1alpha1.Invocation {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(address)
	return local.invocation
}

// ServeHTTP returns when the connection has ended.
func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reservation := memory.Begin(r)
	defer reservation.End()
	inv, refusal := l.authorize(r)
	// The peer is the API server, whoever calls.
	if refusal == nil && (!reservation.Admit(l.calls, inv.Namespace, netip.Addr{}) || !reservation.Grow(tunnelBytes)) {
		refusal = apierrors.NewServiceUnavailable("the calls to namespace " + inv.Namespace + " fill their share of the router's memory; make fewer at once")
	}
	if refusal != nil {
		refuse(w, refusal.Status())
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	caller := websocket.NetConn(r.Context(), socket, websocket.MessageBinary)
	defer caller.Close()

	// A pipe, because net/http interrupts reads with deadlines, which would close a WebSocket.
	ours, theirs := net.Pipe()
	defer ours.Close()
	select {
	case l.accepted <- &conn{theirs, address{"gate", inv}, address{name: r.RemoteAddr}}:
	case <-l.closed:
		return
	}
	// However either copy ends, the other end learns of it by the close.
	go func() {
		_, _ = io.Copy(ours, caller)
		_ = ours.Close()
	}()
	_, _ = io.Copy(caller, ours)
}

func (l *Listener) authorize(r *http.Request) (*v1alpha1.Invocation, *apierrors.StatusError) {
	namespace, key := strings.TrimPrefix(r.URL.Path, "/"), r.Header.Get(invocation.HeaderKey)
	if key == "" || len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, apierrors.NewBadRequest(`this port takes only the calls of "simmer function invoke"`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), l.lookupTimeout)
	defer cancel()
	name := client.ObjectKey{Namespace: namespace, Name: invocation.Name(key)}
	retry := backoff.Exponential{Initial: 2 * time.Millisecond, Max: 500 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		var inv v1alpha1.Invocation
		switch err := l.invocations.Get(r.Context(), name, &inv); {
		case err == nil:
			return &inv, nil
		case !apierrors.IsNotFound(err):
			// A synced cache fails only for a namespace that it does not hold.
			return nil, apierrors.NewUnauthorized("Simmer does not serve namespace " + namespace)
		case !pause.For(ctx, retry.Delay(attempt)):
			return nil, apierrors.NewUnauthorized("the router knows of no Invocation in namespace " + namespace + " with this key")
		}
	}
}

// refuse answers as the API server does, so that a client reads both alike.
func refuse(w http.ResponseWriter, status metav1.Status) {
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

// Accept waits for the next connection.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close stops admitting connections, and leaves the open ones.
func (l *Listener) Close() error {
	l.close()
	return nil
}

// Addr names the Listener in logs.
func (*Listener) Addr() net.Addr { return address{name: "gate"} }

// A conn carries its Invocation in its local address, which net/http hands to each request.
type conn struct {
	net.Conn
	local, remote address
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

type address struct {
	name       string
	invocation *v1alpha1.Invocation
}

func (address) Network() string  { return "websocket" }
func (a address) String() string { return a.name }
