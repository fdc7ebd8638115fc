package router

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/router/internal/guard"
	"simmer.dev/simmer/router/internal/telemetry"
	"simmer.dev/simmer/router/internal/watch"
)

// clusterState is what a router keeps current from the cluster.
type clusterState struct {
	identity *certs.Identity
	guards   *guard.Set
	view     *watch.View
	// invocations is a cache.
	invocations client.Reader
}

// watchCluster returns once the router has its certificate and knows the routes.
func watchCluster(ctx context.Context, cluster *rest.Config, clientset kubernetes.Interface, config Config, table watch.Slots, recorder *telemetry.Recorder) (*clusterState, error) {
	identity, err := certs.Watch(ctx, clientset, config.Namespace, principal.RouterSecret)
	if err != nil {
		return nil, err
	}
	policies, err := policywatch.Start(ctx, cluster)
	if err != nil {
		return nil, err
	}
	outbound := &egress.Dialer{Services: clientset.CoreV1(), Reach: policies.Reach}
	guards := guard.NewSet(guard.Config{Dial: outbound.Dial, Cluster: clientset})

	limiter, err := informer.NewLimiter(cluster, watch.Budgets()...)
	if err != nil {
		return nil, err
	}
	options := limiter.Apply(informer.Within(config.WatchNamespaces, watch.CacheOptions()))
	options.Scheme = runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return nil, fmt.Errorf("register types: %w", err)
	}
	informers, err := cache.New(cluster, options)
	if err != nil {
		return nil, fmt.Errorf("create cache: %w", err)
	}
	// Start fails only if it is called twice.
	go func() { _ = informers.Start(ctx) }()
	if err := recorder.Follow(ctx, informers); err != nil {
		return nil, err
	}
	if _, err := informers.GetInformer(ctx, &v1alpha1.Invocation{}); err != nil {
		return nil, fmt.Errorf("watch Invocations: %w", err)
	}
	view, err := watch.Start(ctx, informers, table, guards)
	return &clusterState{identity, guards, view, informers}, err
}
