// Package component sets up what the components that elect a leader have in common.
package component

import (
	"context"
	"errors"
	"fmt"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/kube/kinds"
	"simmer.dev/simmer/internal/server/admin"
)

// Work waits while nobody leads, so the lease is shorter, and standbys look at
// it more often, than is usual.
const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = 500 * time.Millisecond
)

// Config describes a component.
type Config struct {
	// Lease names the Lease of its leader, and Secret the Secret of its certificate.
	Lease, Secret string
	// Namespace is where Simmer is installed.
	Namespace string
	// AdminPort serves probes and metrics.
	AdminPort int
	Cache     cache.Options
	// Budgets bound each namespace's part of the cache. The leader reports any excess.
	Budgets []informer.Budget
}

// Parts are what a component is built on.
type Parts struct {
	Manager   manager.Manager
	Clientset kubernetes.Interface
	Identity  *certs.Identity
	// Events limits the rate of each namespace's Events.
	Events events.EventRecorder
}

// Run has setUp add the component's work to a manager, and runs that until ctx
// ends. It returns an error if it loses the lead, and the process must then exit.
func Run(ctx context.Context, cluster *rest.Config, config Config, setUp func(Parts) error) error {
	probes, err := admin.Listen(ctx, cluster, config.Namespace, config.AdminPort)
	if err != nil {
		return err
	}
	defer probes.Close()
	clientset, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	identity, err := certs.Watch(ctx, clientset, config.Namespace, config.Secret)
	if err != nil {
		return err
	}
	limiter, err := informer.NewLimiter(cluster, config.Budgets...)
	if err != nil {
		return err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme:                        kinds.Scheme(),
		Cache:                         limiter.Apply(config.Cache),
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		LeaderElection:                true,
		LeaderElectionID:              config.Lease,
		LeaderElectionNamespace:       config.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(leaseDuration),
		RenewDeadline:                 new(renewDeadline),
		RetryPeriod:                   new(retryPeriod),
		// The work gets ctx's tracer. The manager ends it in its own order.
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
	})
	if err != nil {
		return fmt.Errorf("create manager: %w", err)
	}
	recorder := mgr.GetEventRecorder(config.Lease)
	parts := Parts{Manager: mgr, Clientset: clientset, Identity: identity, Events: &limitedRecorder{next: recorder}}
	reporter := &excessReporter{component: config.Lease, excess: limiter.Excess, client: mgr.GetClient(), events: recorder, reminded: utilcache.NewExpiring()}
	if err := errors.Join(setUp(parts), mgr.Add(reporter), mgr.Add(probes)); err != nil {
		return fmt.Errorf("set up %s: %w", config.Lease, err)
	}
	return mgr.Start(ctx)
}
