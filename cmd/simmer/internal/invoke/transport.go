package invoke

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/internal/rpc/invocation"
)

// A proxyTransport carries requests to one function through the API server, on the strength of the
// user's RBAC, each on a connection of its own.
type proxyTransport struct {
	*cluster.Connection
	target v1alpha1.InvocationSpec

	mu      sync.Mutex // guards the proxy, and the key, which opens an Invocation until well after renewAt
	proxy   *cluster.Proxy
	key     string
	renewAt time.Time
}

func (t *proxyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	proxy, key, err := t.prepare(request.Context())
	if err != nil {
		return nil, err
	}
	conn, err := dialRouter(request.Context(), t.Connection, proxy, key)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableCompression: true,
		DisableKeepAlives:  true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("call function %s through the API server: %w", t.target.Function, err)
	}
	return response, nil
}

// prepare returns the way to the routers, and the key to show them.
func (t *proxyTransport) prepare(ctx context.Context) (*cluster.Proxy, string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// By the wall clock, which goes on while a laptop sleeps.
	now := time.Now().Round(0)
	if now.Before(t.renewAt) {
		return t.proxy, t.key, nil
	}
	key := rand.Text()
	err := t.Client.Create(ctx, &v1alpha1.Invocation{ObjectMeta: t.ObjectMeta(invocation.Name(key)), Spec: t.target})
	if apierrors.IsForbidden(err) {
		return nil, "", clierr.WithHint(err, "Calling a function through the API server takes the role simmer-invoker or edit in namespace %s.", t.Namespace)
	}
	if err != nil {
		return nil, "", fmt.Errorf("create an Invocation: %w", err)
	}
	proxy, err := t.Proxy(ctx, cluster.InvokePort)
	if err != nil {
		return nil, "", err
	}
	t.proxy, t.key, t.renewAt = proxy, key, now.Add(invocation.Lifetime/2)
	return proxy, key, nil
}

// dialRouter returns a connection that lasts until it is closed or ctx ends.
func dialRouter(ctx context.Context, c *cluster.Connection, proxy *cluster.Proxy, key string) (net.Conn, error) {
	//nolint:bodyclose // Dial closes the body.
	socket, response, err := websocket.Dial(ctx, proxy.URL.JoinPath(c.Namespace).String(),
		&websocket.DialOptions{HTTPClient: proxy.Client, HTTPHeader: http.Header{invocation.HeaderKey: {key}}})
	if err != nil {
		return nil, explainHandshake(c, err, response)
	}
	return websocket.NetConn(ctx, socket, websocket.MessageBinary), nil
}

func explainHandshake(c *cluster.Connection, err error, response *http.Response) error {
	var status metav1.Status
	if response != nil && response.Body != nil && json.NewDecoder(response.Body).Decode(&status) == nil && status.Kind == "Status" {
		err = &apierrors.StatusError{ErrStatus: status}
	}
	err = fmt.Errorf("reach a router through the API server: %w", err)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return clierr.WithHint(err, "If Simmer is not installed in namespace %s, give --simmer-namespace.", c.SystemNamespace)
	case apierrors.IsUnauthorized(err), apierrors.IsTooManyRequests(err):
		return err
	case strings.Contains(err.Error(), "no endpoints available"):
		return clierr.WithHint(err, "No router is Ready. To find out why, run %s.", c.Suggest("check"))
	default:
		return clierr.WithHint(err, "%s Run %s.", cluster.InvokePort.Remedy(), c.Suggest("check"))
	}
}
