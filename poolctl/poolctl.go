// Package poolctl claims pods from pools for functions, scales and reaps them,
// shares their slots among the routers, and writes status.
package poolctl

import (
	"context"
	"errors"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/component"
	"simmer.dev/simmer/internal/informer"
	"simmer.dev/simmer/internal/policywatch"
	"simmer.dev/simmer/internal/principal"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/poolctl/internal/cascade"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/credentials"
	"simmer.dev/simmer/poolctl/internal/elastic"
	"simmer.dev/simmer/poolctl/internal/engine"
	"simmer.dev/simmer/poolctl/internal/fetchers"
	"simmer.dev/simmer/poolctl/internal/invocations"
	"simmer.dev/simmer/poolctl/internal/objects"
	"simmer.dev/simmer/poolctl/internal/observe"
	"simmer.dev/simmer/poolctl/internal/pace"
	"simmer.dev/simmer/poolctl/internal/routers"
	"simmer.dev/simmer/poolctl/internal/status"
)

// Config configures poolctl.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// Port serves routers, and AdminPort probes and metrics.
	Port, AdminPort int
	// ShrinkDelay is how long after the last wait a grown pool gets its own size back.
	ShrinkDelay time.Duration
	// StoreAddress is the host and port at which fetchers reach the store.
	StoreAddress string
}

// Run runs poolctl until ctx ends. It returns an error if it loses the lead,
// and the process must then exit.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if config.StoreAddress == "" {
		return errors.New("no store address is set")
	}
	return component.Run(ctx, cluster, component.Config{
		Lease: "simmer-poolctl", Secret: principal.PoolctlSecret, Namespace: config.Namespace, AdminPort: config.AdminPort,
		Cache: informer.Within(config.WatchNamespaces, observe.CacheOptions(config.Namespace)),
	}, func(parts component.Parts) error {
		mgr := parts.Manager
		policies, err := policywatch.Start(ctx, cluster)
		if err != nil {
			return err
		}
		l := newLeader(mgr, parts.Clientset, parts.Identity, config)
		l.observer.Policies = policies
		audits := &status.Policies{Client: l.client, Events: l.routes.Events, Source: policies, Served: config.WatchNamespaces}
		return errors.Join(
			observe.Prepare(ctx, mgr.GetCache()),
			l.functions.Register(mgr),
			l.routes.Register(mgr),
			audits.Register(mgr),
			l.scaler.Register(mgr),
			invocations.Register(mgr),
			cascade.Register(mgr),
			metrics.Registry.Register(l.engine),
			mgr.Add(l),
			mgr.Add(l.routers),
		)
	})
}

func newLeader(mgr manager.Manager, clientset kubernetes.Interface, identity *certs.Identity, config Config) *leader {
	e, events := engine.New(), mgr.GetEventRecorder("simmer-poolctl")
	l := &leader{
		client: mgr.GetClient(), logs: clientset.CoreV1(), engine: e, objects: objects.NewSet(clientset, e),
		relabels: pace.NewGate(writePatience), reads: pace.NewGate(outputLimit), deletes: pace.NewGate(writePatience),
		identity: identity, storeAddress: config.StoreAddress,
	}
	l.fetchers = fetchers.NewSet(fetchers.Config{
		Identity: identity,
		Reviews:  clientset.AuthenticationV1().TokenReviews(),
		Said: func(pod types.UID, said *rpc.FetcherStatus) {
			e.Change(func(c *core.Core) { c.FetcherSaid(pod, said) })
		},
		Lost: func(pod types.UID) { e.Change(func(c *core.Core) { c.FetcherLost(pod) }) },
	})
	l.observer = &observe.Observer{Cache: mgr.GetCache(), Engine: e, Fetchers: l.fetchers, Events: events, Namespace: config.Namespace}
	l.functions = &status.Functions{Client: l.client, Engine: e, Events: events}
	l.routes = &status.Routes{Client: l.client, Events: events}
	l.credentials = credentials.NewServer(clientset, mgr.GetCache())
	l.routers = &routers.Server{
		Address: ":" + strconv.Itoa(config.Port), TLS: identity.ServerConfig(principal.Router), Engine: e, Routes: l.routes,
		Credentials: l.credentials,
	}
	l.scaler = &elastic.Scaler{
		Client: l.client, Reader: mgr.GetAPIReader(), Events: events,
		ShrinkDelay: config.ShrinkDelay, Namespace: config.Namespace, Now: time.Now,
		Shortage: func(pool core.PoolKey) (pods int) {
			e.View(func(c *core.Core) { pods = c.Shortage(pool) })
			return pods
		},
	}
	return l
}
