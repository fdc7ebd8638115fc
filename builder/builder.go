// Package builder brings the code of Functions into the store: it fetches their
// sources and builds them, with Jobs in their own namespaces, and writes status.source.
package builder

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/builder/internal/jobs"
	"simmer.dev/simmer/builder/internal/sources"
	"simmer.dev/simmer/builder/internal/storeclient"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/internal/x/memlimit"
)

// Config configures the builder.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// AdminPort serves probes and metrics.
	AdminPort int
	// StoreAddress is the host and port of the store's Service.
	StoreAddress string
	// FetcherImage holds the program that Jobs run.
	FetcherImage string
	// JobStorage is the disk that each Job has. Zero means the default.
	JobStorage resource.Quantity
}

// Run runs the builder until ctx ends. It returns an error if it loses the lead,
// and the process must then exit.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if config.StoreAddress == "" || config.FetcherImage == "" {
		return errors.New("the builder needs both the store's address and the fetcher's image")
	}
	if config.JobStorage.IsZero() {
		config.JobStorage = resource.MustParse(jobs.DefaultStorage)
	}
	return component.Run(ctx, cluster, component.Config{
		Lease: "simmer-builder", Secret: principal.BuilderSecret, Namespace: config.Namespace, AdminPort: config.AdminPort,
		Cache:   informer.Within(config.WatchNamespaces, sources.CacheOptions()),
		Budgets: informer.Scaled(memlimit.Scale(), sources.Budgets()),
	}, func(parts component.Parts) error {
		mgr := parts.Manager
		policies, err := policywatch.Start(ctx, cluster)
		if err != nil {
			return err
		}
		reconciler := &sources.Reconciler{
			Client:       mgr.GetClient(),
			Live:         mgr.GetAPIReader(),
			Events:       parts.Events,
			Store:        storeclient.New(config.StoreAddress, parts.Identity),
			Policies:     policies,
			FetcherImage: config.FetcherImage,
			JobStorage:   config.JobStorage,
			Now:          time.Now,
		}
		return reconciler.Register(ctx, mgr)
	})
}
