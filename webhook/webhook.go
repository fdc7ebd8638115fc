// Package webhook runs Simmer's admission endpoints, and with them the manager
// of every component's certificates.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/injector"
	"simmer.dev/simmer/internal/kube/kinds"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/server/admin"
	"simmer.dev/simmer/webhook/internal/budget"
	"simmer.dev/simmer/webhook/internal/gate"
	"simmer.dev/simmer/webhook/internal/hooks"
)

// shutdownDelay is how long a stopping replica goes on serving, while API
// servers learn that it has left the Service.
const shutdownDelay = 3 * time.Second

// Config configures the webhook.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// Port serves admission requests, over TLS.
	Port int
	// AdminPort serves /healthz, /readyz and /metrics.
	AdminPort int
	// Relays maps more ports to the addresses to which their connections are passed on.
	Relays map[string]string
	// Injection shapes the sidecar. Its CA is ignored: the webhook has the current one.
	Injection injector.Settings
	// CertificateSecret names a TLS Secret to serve with. By default Simmer
	// issues the serving certificate itself.
	CertificateSecret string
	// CertificateLifetime is how long the certificates that Simmer issues are
	// valid. The default is 90 days.
	CertificateLifetime time.Duration
}

func (c Config) validate() error {
	var errs []error
	if c.Injection.FetcherImage == "" {
		errs = append(errs, errors.New("no fetcher image is set"))
	}
	for _, port := range []int{c.Port, c.AdminPort} {
		if port < 1 || port > 65535 {
			errs = append(errs, fmt.Errorf("port %d: must be from 1 to 65535", port))
		}
	}
	return errors.Join(append(errs, c.Injection.Validate())...)
}

// Run serves until ctx ends, and for a few seconds more, so that a rolling
// update fails no admission.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1 // an admission must not queue here; the API server has its own limits
	clientset, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	probes, err := admin.Listen(ctx, cluster, config.Namespace, config.AdminPort)
	if err != nil {
		return err
	}
	defer probes.Close()
	// No cache: pools change rarely, and one would hold every Service there is.
	uncached, err := budget.NewClient(cluster, client.Options{Scheme: kinds.Scheme()})
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	manager, err := certs.NewManager(clientset, certs.Config{
		Namespace:     config.Namespace,
		ServingSecret: config.CertificateSecret,
		Lifetime:      config.CertificateLifetime,
	})
	if err != nil {
		return err
	}
	policies, err := policywatch.Start(ctx, cluster)
	if err != nil {
		return err
	}
	settings := func() injector.Settings {
		current := config.Injection
		current.CA = manager.Roots()
		return current
	}
	olderReplicas, err := watchOlderReplicas(ctx, clientset, config.Namespace)
	if err != nil {
		return err
	}
	handler, err := gate.New(gate.Config{
		Hooks:           hooks.WarnOutside(config.WatchNamespaces, hooks.New(kinds.Scheme(), uncached, policies, settings)),
		Key:             manager.TicketKey,
		TicketsOptional: olderReplicas,
	})
	if err != nil {
		return err
	}
	stopRelays, err := startRelays(ctx, config.Relays)
	if err != nil {
		return err
	}
	defer stopRelays()
	s := server{port: config.Port, handler: handler, certificates: manager, setReady: probes.SetReady, shutdownDelay: shutdownDelay}
	return s.run(ctx)
}
