// Package router matches HTTP requests to routes, queues them for their
// function's slots, and proxies them straight to its pods.
package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/server/admin"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/asyncstore"
	"simmer.dev/simmer/router/internal/exchange"
	"simmer.dev/simmer/router/internal/invoke"
	"simmer.dev/simmer/router/internal/memory"
	"simmer.dev/simmer/router/internal/proxy"
	"simmer.dev/simmer/router/internal/telemetry"
	"simmer.dev/simmer/router/internal/upstream"
)

// Config configures a router.
type Config struct {
	// Namespace is where Simmer is installed, and Name is the router's pod.
	Namespace, Name string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// Port serves functions, and AdminPort probes and metrics.
	Port, AdminPort int
	// InternalPort serves internal routes, and DeliveryPort the triggers component.
	InternalPort, DeliveryPort int
	// InvokePort serves the calls that come through the API server.
	InvokePort int
	// TLSSecret, if set, names a Secret in Namespace with which TLSPort serves what Port does.
	TLSSecret string
	TLSPort   int
	// H2C lets callers speak HTTP/2 without TLS.
	H2C bool
	// TrustedProxies lists the addresses and CIDR ranges whose forwarded headers are believed.
	TrustedProxies []string
	PoolctlAddress string
	// FallbackURL, if set, gets the requests that no route takes.
	FallbackURL string
	// BrokerURL, if set, keeps async calls with bodies up to MaxAsyncBodyBytes.
	// BrokerCredentials is the folder of a mounted Secret, if the broker asks for any.
	BrokerURL, BrokerCredentials string
	MaxAsyncBodyBytes            int64

	// QueueDepth is how many calls may wait for one function, and QueueTimeout
	// for how long, apart from time spent loading.
	QueueDepth   int
	QueueTimeout time.Duration

	MaxHeaderBytes int
	MaxBodyBytes   int64
	// ClientTimeout is how long a caller may take to send or accept more bytes.
	ClientTimeout time.Duration

	// After ctx ends the router takes new calls for ShutdownDelay, while its
	// address leaves the Service, and then gives calls ShutdownTimeout to finish.
	ShutdownDelay, ShutdownTimeout time.Duration
}

func (c Config) check() error {
	if c.Name == "" || c.PoolctlAddress == "" {
		return errors.New("a router needs its pod's name and poolctl's address")
	}
	if c.QueueDepth <= 0 || c.QueueTimeout <= 0 || c.MaxHeaderBytes <= 0 || c.MaxBodyBytes <= 0 || c.ClientTimeout <= 0 {
		return errors.New("a router's queue depth, queue timeout, client timeout and size limits must be above zero")
	}
	return nil
}

// Run runs a router until ctx ends and its calls have finished.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	trusted, err := proxy.ParseProxies(config.TrustedProxies)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	var fallback *upstream.Instance
	if config.FallbackURL != "" {
		fallback, err = proxy.OpenFallback(config.FallbackURL)
		if err != nil {
			return err
		}
		defer fallback.Close()
	}
	probes, err := admin.Listen(ctx, cluster, config.Namespace, config.AdminPort)
	if err != nil {
		return err
	}
	defer probes.Close()

	// Calls that are finishing still need routes and slots, so once the router
	// serves, these outlive ctx.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	detach := context.AfterFunc(ctx, stop)

	prober := upstream.NewProber()
	table := slots.NewTable(slots.Config[*upstream.Instance]{
		QueueDepth: config.QueueDepth, QueueTimeout: config.QueueTimeout, Open: prober.Open, Now: time.Now,
	})
	recorder := telemetry.NewRecorder(ctx)
	calls, connections := budgets(config)
	if err := registerMetrics(table.Usage, connections, recorder); err != nil {
		return err
	}
	state, err := watchCluster(background, cluster, clientset, config, table, recorder)
	if !detach() {
		return nil // Being told to stop while starting is no failure.
	}
	if err != nil {
		return err
	}
	poolctl := &exchange.Client{
		Name: config.Name, Address: config.PoolctlAddress, TLS: state.identity.ClientConfig(principal.Poolctl),
		Slots: table, Routes: state.view, Credentials: state.guards, Probe: prober.Probe,
		// It stays Ready when poolctl goes away, since it can serve on its slots.
		Connected: func() { probes.SetReady(true) },
	}
	handler := &proxy.Handler{
		Directory: state.view, Slots: table, Fallback: fallback, TrustedProxies: trusted,
		Log: log.FromContext(ctx), Recorder: recorder, Memory: calls,
		Async: asyncstore.Open(background, async.Config{URL: config.BrokerURL, Credentials: config.BrokerCredentials}, config.MaxAsyncBodyBytes),
		Limits: proxy.Limits{
			MaxHeaderBytes: config.MaxHeaderBytes, MaxBodyBytes: config.MaxBodyBytes,
			ClientTimeout: config.ClientTimeout, QueueTimeout: config.QueueTimeout,
		},
	}
	invocations := invoke.NewListener(state.invocations, calls)
	public := withHealth(probes.ServeReadiness, handler)
	ports := portsFor(config, public, handler, invocations, state.identity)
	if config.TLSSecret != "" {
		ports = append(ports, &port{number: config.TLSPort, handler: public, tls: certs.WatchKeyPair(background, clientset, config.Namespace, config.TLSSecret)})
	}
	for _, port := range ports {
		if err := port.listen(connections, config.H2C); err != nil {
			return err
		}
		defer port.listener.Close()
	}
	// Only now, since this makes the router Ready.
	go poolctl.Run(background)
	go tuneGC(background)

	group, ctx := errgroup.WithContext(ctx)
	for _, port := range ports {
		group.Go(func() error { return serve(ctx, port.listener, config, port.handler) })
	}
	group.Go(func() error {
		return serve(ctx, invocations, config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeInvocation(w, r, invoke.FromRequest(r))
		}))
	})
	return group.Wait()
}

// portsFor returns the ports that every router has.
func portsFor(config Config, public http.Handler, handler *proxy.Handler, invocations *invoke.Listener, identity *certs.Identity) []*port {
	return []*port{
		{number: config.Port, handler: public},
		{number: config.InternalPort, handler: http.HandlerFunc(handler.ServeInternal)},
		{number: config.DeliveryPort, handler: http.HandlerFunc(handler.ServeDelivery), tls: identity.ServerConfig(principal.Triggers)},
		{number: config.InvokePort, handler: invocations, tls: &tls.Config{
			MinVersion:     tls.VersionTLS13,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return identity.Certificate(), nil },
		}},
	}
}

func registerMetrics(usage func() slots.Usage, connections *memory.Connections, calls prometheus.Collector) error {
	gauge := func(name, help string, value func(slots.Usage) int) error {
		return metrics.Registry.Register(prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value(usage())) }))
	}
	if err := errors.Join(
		metrics.Registry.Register(calls),
		metrics.Registry.Register(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "simmer_router_shed_connections_total", Help: "Idle or slow connections that were closed to make room.",
		}, func() float64 { return float64(connections.Shed()) })),
		gauge("simmer_router_slots", "Slots that this router holds.", func(u slots.Usage) int { return u.Slots }),
		gauge("simmer_router_open_websockets", "WebSockets that have a connection slot.", func(u slots.Usage) int { return u.Connections }),
		gauge("simmer_router_running_calls", "Calls that have a slot.", func(u slots.Usage) int { return u.Running }),
		gauge("simmer_router_waiting_calls", "Calls that wait for a slot.", func(u slots.Usage) int { return u.Waiting }),
	); err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	return nil
}
