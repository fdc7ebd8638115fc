package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

const (
	// proxyAccount is the ServiceAccount as which a namespace's editors pass the proxy. It need not exist.
	proxyAccount = "simmer-cli"
	// relayService exists where the API server can reach only the webhook's pods.
	relayService = "simmer-relay"
)

// A ProxiedPort is a port of Simmer's that the CLI reaches through the API server's proxy.
type ProxiedPort struct {
	// title names what is behind it, and setting is the chart value that moves it.
	title, setting string
	// Method is that of the first request, and verb is what RBAC calls that.
	Method, verb string
	// service and relayed name it to the proxy.
	service, relayed string
}

// The ports that the chart opens to those in its value proxyAccess.
var (
	UploadPort = ProxiedPort{
		title: "the store", setting: "store.port", Method: http.MethodPost, verb: "create",
		service: "https:simmer-store:https", relayed: "https:" + relayService + ":tls-upload",
	}
	InvokePort = ProxiedPort{
		title: "the routers", setting: "router.invokePort", Method: http.MethodGet, verb: "get",
		service: "https:simmer-router-internal:tls-invoke", relayed: "https:" + relayService + ":tls-invoke",
	}
)

// Remedy says what to do if the API server cannot reach the port.
func (p ProxiedPort) Remedy() string {
	return fmt.Sprintf("The API server must be able to reach the pods of %s on the chart's %s or, with webhook.hostNetwork, the webhook's ports.", p.title, p.setting)
}

// ErrNoProxyAccess means that the user may pass the proxy neither as themselves nor as a ServiceAccount.
var ErrNoProxyAccess = errors.New("you may not use the API server's proxy")

// ProxyAccessRemedy says what to do about ErrNoProxyAccess.
const ProxyAccessRemedy = "Ask an administrator to add you to proxyAccess.users in Simmer's chart values, or a group of yours to proxyAccess.groups."

// A Proxy is a way to a ProxiedPort.
type Proxy struct {
	Client *http.Client
	URL    *url.URL
}

// Proxy finds the user's way to a port.
func (c *Connection) Proxy(ctx context.Context, port ProxiedPort) (*Proxy, error) {
	config, reader, err := c.proxyIdentity(ctx, port)
	if errors.Is(err, ErrNoProxyAccess) {
		return nil, clierr.WithHint(fmt.Errorf("reach %s: %w", port.title, err),
			"%s If Simmer is not installed in namespace %s, give --simmer-namespace.", ProxyAccessRemedy, c.SystemNamespace)
	} else if err != nil {
		return nil, err
	}
	service := port.service
	err = reader.Get(ctx, client.ObjectKey{Namespace: c.SystemNamespace, Name: relayService}, &corev1.Service{})
	if err == nil {
		service = port.relayed
	} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("find the way to %s: %w", port.title, err)
	}
	transport, transportErr := rest.TransportFor(config)
	server, _, serverErr := rest.DefaultServerUrlFor(config)
	if err := errors.Join(transportErr, serverErr); err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	return &Proxy{&http.Client{Transport: transport}, server.JoinPath("/api/v1/namespaces", c.SystemNamespace, "services", service, "proxy")}, nil
}

// proxyIdentity returns the user if they may reach port, and otherwise a ServiceAccount of their namespace. No group holds
// just those who have rights in some namespace, and on GKE system:authenticated holds every Google account.
func (c *Connection) proxyIdentity(ctx context.Context, port ProxiedPort) (*rest.Config, client.Reader, error) {
	pass := authorizationv1.ResourceAttributes{Namespace: c.SystemNamespace, Verb: port.verb, Resource: "services", Subresource: "proxy", Name: port.service}
	if allowed, err := May(ctx, c.Client, pass); allowed || err != nil {
		return c.Config, c.Client, err
	}
	impersonate := authorizationv1.ResourceAttributes{Namespace: c.Namespace, Verb: "impersonate", Resource: "serviceaccounts", Name: proxyAccount}
	if allowed, err := May(ctx, c.Client, impersonate); !allowed {
		return nil, nil, cmp.Or(err, ErrNoProxyAccess)
	}
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: fmt.Sprintf("system:serviceaccount:%s:%s", c.Namespace, proxyAccount)}
	account, err := c.NewClient(config, client.Options{Scheme: Scheme, Mapper: c.Client.RESTMapper()})
	if err != nil {
		return nil, nil, err
	}
	allowed, err := May(ctx, account, pass)
	if err != nil {
		// A gateway in front of the API server may refuse to impersonate.
		return nil, nil, fmt.Errorf("%w, and could not act as %s: %w", ErrNoProxyAccess, config.Impersonate.UserName, err)
	}
	if !allowed {
		return nil, nil, ErrNoProxyAccess
	}
	return config, account, nil
}

// May asks the API server whether the client's user may do something.
func May(ctx context.Context, c client.Client, action authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
	if err := c.Create(ctx, review); err != nil {
		return false, fmt.Errorf("ask for your permissions: %w", err)
	}
	return review.Status.Allowed, nil
}
