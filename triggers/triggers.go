// Package triggers calls functions on events: the ticks of a schedule, changes to
// Kubernetes objects, and the messages of a JetStream stream.
package triggers

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/triggers/internal/async"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/supervisor"
)

// Config configures the triggers component.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// AdminPort serves probes and metrics.
	AdminPort int
	// RouterAddress is the host and port at which the routers take deliveries.
	RouterAddress string
	Async         async.Config
}

// Run runs the component until ctx ends. It returns an error if it loses the lead,
// and the process must then exit.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if config.RouterAddress == "" {
		return errors.New("triggers need the address of the routers' delivery port")
	}
	var triggers *supervisor.Supervisor
	err := component.Run(ctx, cluster, component.Config{
		Lease: "simmer-triggers", Secret: principal.TriggersSecret, Namespace: config.Namespace, AdminPort: config.AdminPort,
		Cache: informer.Within(config.WatchNamespaces, supervisor.CacheOptions()), Budgets: supervisor.CacheBudgets(),
	}, func(parts component.Parts) error {
		policies, err := policywatch.Start(ctx, cluster)
		if err != nil {
			return err
		}
		router := delivery.NewClient(config.RouterAddress, parts.Identity.ClientConfig(principal.Router))
		if err := addAsync(parts, router, policies, config.Async); err != nil {
			return err
		}
		triggers, err = addTriggers(cluster, parts, router, policies)
		return err
	})
	if err != nil {
		return err
	}
	triggers.Wait()
	return nil
}
