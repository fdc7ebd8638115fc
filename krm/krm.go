// Package krm runs KRM functions in pods, behind the gRPC service of Porch's
// function runner.
package krm

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/grpc/reflection"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/internal/server/admin"
	"simmer.dev/simmer/internal/slots/sizing"
	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/pool"
	"simmer.dev/simmer/krm/internal/templates"
	"simmer.dev/simmer/krm/internal/wire"
)

const (
	templateInterval = 2 * time.Second
	// shutdownDelay is how long a stopping runner takes calls, while the cluster
	// takes it out of its Service.
	shutdownDelay = 2 * time.Second
)

// Run runs the runner until ctx ends, and then until its calls have.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	names, err := images.NewNames(config.DefaultImagePrefix, config.AllowedImages)
	if err != nil {
		return fmt.Errorf("--allowed-images: %w", err)
	}
	minimums, err := config.minimums(names)
	if err != nil {
		return err
	}
	var probes *admin.Server
	if config.OpenMetrics {
		probes, err = admin.ListenOpen(config.AdminPort)
	} else {
		probes, err = admin.Listen(ctx, cluster, config.Namespace, config.AdminPort)
	}
	if err != nil {
		return err
	}
	defer probes.Close()
	core, err := corev1client.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	source, runner := assemble(core, config, names)
	if err := runner.registerMetrics(metrics.Registry, source); err != nil {
		return err
	}

	// Calls that drain may still need pods, so this work outlasts ctx.
	var workers sync.WaitGroup
	defer workers.Wait()
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()

	source.Poll(ctx)
	pods, err := cache.New(cluster, cache.Options{
		DefaultNamespaces:    map[string]cache.Config{config.PodNamespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{templates.LabelManagedBy: templates.Manager}),
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	workers.Go(func() { _ = pods.Start(work) }) // It fails only if it is started twice.
	if err := runner.adopt(ctx, pods); err != nil {
		return err
	}
	workers.Go(func() { runner.pool.Run(work) })
	workers.Go(func() { runner.pool.KeepServices(work, core.Services(config.PodNamespace), config.ScanInterval) })
	workers.Go(func() { wait.UntilWithContext(ctx, source.Poll, templateInterval) })
	workers.Go(func() { runner.keepWarm(work, minimums) })

	listener, err := net.Listen("tcp", ":"+strconv.Itoa(config.Port))
	if err != nil {
		return fmt.Errorf("listen for calls: %w", err)
	}
	server := wire.NewLimitedServer(runner, config.MaxMessageBytes)
	reflection.Register(server)
	serving, stopServing := context.WithCancel(work)
	defer stopServing()
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownDelay, stopServing) })
	probes.SetReady(true)
	log.FromContext(ctx).Info("Serving", "port", config.Port, "podNamespace", config.PodNamespace)
	return wire.Serve(serving, server, netutil.LimitListener(listener, wire.MaxConnections), config.QueueTimeout+config.Timeout)
}

func assemble(core corev1client.CoreV1Interface, config Config, names images.Names) (*templates.Source, *runner) {
	settings := templates.Settings{
		WrapperImage: config.WrapperImage, PullSecrets: config.PullSecrets, Timeout: config.Timeout, MaxMessageBytes: config.MaxMessageBytes,
	}
	if config.LoginsFile != "" {
		settings.PullSecrets = slices.Concat(settings.PullSecrets, []string{config.LoginsSecret})
	}
	source := &templates.Source{
		Client: core, Namespace: config.Namespace, Name: config.Template, PodNamespace: config.PodNamespace, Settings: settings,
	}
	credentials := images.Credentials{
		Secrets: core.Secrets(config.PodNamespace),
		File:    config.LoginsFile, FileSecret: config.LoginsSecret, RootsDir: config.RootsDir,
		PullSecrets: func() []string {
			if template, _ := source.Current(); template != nil {
				return template.PullSecrets()
			}
			return settings.PullSecrets
		},
	}
	client := wire.NewLimitedClient(config.MaxMessageBytes)
	pods := pool.New(pool.Config{
		Pods: core.Pods(config.PodNamespace), Template: source.Current,
		Connect:    func(ip string) (pool.Conn, error) { return connect(client, ip, config.MaxMessageBytes) },
		Limits:     sizing.Limits{Concurrency: config.Concurrency, Max: config.MaxPods, IdleTimeout: config.PodTTL},
		MaxImages:  config.MaxImages,
		QueueDepth: config.QueueDepth, QueueTimeout: config.QueueTimeout, Timeout: config.Timeout,
	})
	return source, newRunner(names, images.NewResolver(credentials.Access, time.Now), pods)
}
