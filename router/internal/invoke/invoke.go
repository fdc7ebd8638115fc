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

// A Gate is an HTTP handler that takes WebSockets from the holders of Invocations,
// and a listener that yields each as a connection.
type Gate struct {
	invocations client.Reader
	calls       *memory.Calls
	patience    time.Duration
	admitted    chan net.Conn
	closed      chan struct{}
	close       func()
}

// NewGate returns a Gate. Anyone may try a key, so invocations must be a cache: reads
// of the API server would need a limit, which strangers could then use up.
func NewGate(invocations client.Reader, calls *memory.Calls) *Gate {
	closed := make(chan struct{})
	return &Gate{
		invocations: invocations, calls: calls, patience: maxWatchLag,
		admitted: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) }),
	}
}

// Of returns the Invocation that admitted a request's connection, if a Gate yielded it.
func Of(r *http.Request) *v1alpha1.Invocation {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(address)
	return local.invocation
}

// ServeHTTP returns when the connection has ended.
func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	share := memory.Begin(r)
	defer share.End()
	pass, refusal := g.authorize(r)
	// The peer is the API server, whoever calls.
	if refusal == nil && (!share.Admit(g.calls, pass.Namespace, netip.Addr{}) || !share.Grow(tunnelBytes)) {
		refusal = apierrors.NewServiceUnavailable("the calls to namespace " + pass.Namespace + " fill their share of the router's memory; make fewer at once")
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
	case g.admitted <- &conn{theirs, address{"gate", pass}, address{name: r.RemoteAddr}}:
	case <-g.closed:
		return
	}
	// However either copy ends, the other end learns of it by the close.
	go func() {
		_, _ = io.Copy(ours, caller)
		_ = ours.Close()
	}()
	_, _ = io.Copy(caller, ours)
}

func (g *Gate) authorize(r *http.Request) (*v1alpha1.Invocation, *apierrors.StatusError) {
	namespace, key := strings.TrimPrefix(r.URL.Path, "/"), r.Header.Get(invocation.HeaderKey)
	if key == "" || len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, apierrors.NewBadRequest(`this port takes only the calls of "simmer function invoke"`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), g.patience)
	defer cancel()
	name := client.ObjectKey{Namespace: namespace, Name: invocation.Name(key)}
	retry := backoff.Exponential{Initial: 2 * time.Millisecond, Max: 500 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		var pass v1alpha1.Invocation
		switch err := g.invocations.Get(r.Context(), name, &pass); {
		case err == nil:
			return &pass, nil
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
func (g *Gate) Accept() (net.Conn, error) {
	select {
	case conn := <-g.admitted:
		return conn, nil
	case <-g.closed:
		return nil, net.ErrClosed
	}
}

// Close stops admitting connections, and leaves the open ones.
func (g *Gate) Close() error {
	g.close()
	return nil
}

// Addr names the Gate in logs.
func (*Gate) Addr() net.Addr { return address{name: "gate"} }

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
