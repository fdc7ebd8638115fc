package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/invocation"
)

// invokeProxy is the API server's way to the routers, given Simmer's namespace. The chart opens it to all users.
const invokeProxy = "/api/v1/namespaces/%s/services/https:simmer-router-internal:tls-invoke/proxy"

// sendThroughAPIServer sends request to what target names, on the strength of the user's RBAC.
func (a *app) sendThroughAPIServer(target v1alpha1.InvocationSpec, request *http.Request) (*http.Response, error) {
	request.URL.Scheme, request.URL.Host = "http", target.Function
	request.URL.Path = cmp.Or(request.URL.Path, "/")
	return (&invoker{app: a, target: target}).RoundTrip(request)
}

// An invoker carries requests to one function through the API server, each on a connection of its own.
type invoker struct {
	*app
	target v1alpha1.InvocationSpec

	mu      sync.Mutex // guards the key, which opens an Invocation until well after renewAt
	key     string
	renewAt time.Time
}

func (i *invoker) RoundTrip(request *http.Request) (*http.Response, error) {
	key, err := i.currentKey(request.Context())
	if err != nil {
		return nil, err
	}
	conn, err := i.dialRouter(request.Context(), key)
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
		return nil, fmt.Errorf("call function %s through the API server: %w", i.target.Function, err)
	}
	return response, nil
}

func (i *invoker) currentKey(ctx context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	// By the wall clock, which goes on while a laptop sleeps.
	now := time.Now().Round(0)
	if now.Before(i.renewAt) {
		return i.key, nil
	}
	key := rand.Text()
	err := i.client.Create(ctx, &v1alpha1.Invocation{ObjectMeta: i.objectMeta(invocation.Name(key)), Spec: i.target})
	if apierrors.IsForbidden(err) {
		return "", withHint(err, "Calling a function through the API server takes the role simmer-invoker or edit in namespace %s.", i.namespace)
	}
	if err != nil {
		return "", fmt.Errorf("create an Invocation: %w", err)
	}
	i.key, i.renewAt = key, now.Add(invocation.Lifetime/2)
	return key, nil
}

// dialRouter returns a connection that lasts until it is closed or ctx ends.
func (a *app) dialRouter(ctx context.Context, key string) (net.Conn, error) {
	transport, transportErr := rest.TransportFor(a.config)
	server, _, serverErr := rest.DefaultServerUrlFor(a.config)
	if err := errors.Join(transportErr, serverErr); err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	//nolint:bodyclose // Dial closes the body.
	socket, response, err := websocket.Dial(ctx, server.JoinPath(fmt.Sprintf(invokeProxy, a.systemNamespace), a.namespace).String(),
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}, HTTPHeader: http.Header{invocation.HeaderKey: {key}}})
	if err != nil {
		return nil, a.explainHandshake(err, response)
	}
	return websocket.NetConn(ctx, socket, websocket.MessageBinary), nil
}

func (a *app) explainHandshake(err error, response *http.Response) error {
	var status metav1.Status
	if response != nil && response.Body != nil && json.NewDecoder(response.Body).Decode(&status) == nil && status.Kind == "Status" {
		err = &apierrors.StatusError{ErrStatus: status}
	}
	err = fmt.Errorf("reach a router through the API server: %w", err)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return withHint(err, "If Simmer is not installed in namespace %s, give --simmer-namespace.", a.systemNamespace)
	case apierrors.IsUnauthorized(err), apierrors.IsTooManyRequests(err):
		return err
	case strings.Contains(err.Error(), "no endpoints available"):
		return withHint(err, "No router is Ready. To find out why, run %s.", a.suggest("check"))
	default:
		return withHint(err, "The API server must be able to reach the routers' pods on port 10250. Run %s.", a.suggest("check"))
	}
}
