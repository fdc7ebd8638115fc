// Package admin serves a component's probes to anyone, and its metrics to those
// whom the cluster allows to read them.
package admin

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/x/connlimit"
)

const (
	maxConnections = 128 // +limit=metrics-connections
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
	// idleTimeout is longer than the usual intervals between scrapes.
	idleTimeout = 2 * time.Minute
)

// A Server answers /healthz, /readyz and /metrics. It is live from the start,
// so that a component that waits for something is not restarted for it.
type Server struct {
	server *http.Server
	stop   context.CancelFunc
	ready  atomic.Bool
}

// Listen starts a server that is not yet ready. It runs until it is closed, and
// follows the certificate for metrics in Simmer's namespace.
func Listen(ctx context.Context, cluster *rest.Config, namespace string, port int) (*Server, error) {
	clientset, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	listener, err := listen(port)
	if err != nil {
		return nil, err
	}
	// A component is still scraped while it drains.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	keyPair := certs.WatchKeyPair(ctx, clientset, namespace, principal.MetricsSecret)
	return serve(listener, keyPair, newScrapers(ctx, clientset), stop), nil
}

// ListenOpen is Listen for metrics that name no tenant. Anyone may read them, in plain HTTP.
func ListenOpen(port int) (*Server, error) {
	listener, err := listen(port)
	if err != nil {
		return nil, err
	}
	return start(listener, promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}), func() {}), nil
}

func listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, fmt.Errorf("listen for probes and metrics: %w", err)
	}
	return connlimit.Listener(listener, maxConnections), nil
}

func serve(listener net.Listener, keyPair *tls.Config, scrapers *scrapers, stop context.CancelFunc) *Server {
	guarded := requireTLS(scrapers.only(promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{})))
	return start(optionalTLSListener{listener, keyPair}, guarded, stop)
}

func start(listener net.Listener, scrape http.Handler, stop context.CancelFunc) *Server {
	mux := http.NewServeMux()
	s := &Server{stop: stop, server: &http.Server{
		Handler: mux, ConnContext: withConn, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}}
	mux.Handle("GET /metrics", scrape)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", s.ServeReadiness)
	// If serving fails, the liveness probe says so.
	go func() { _ = s.server.Serve(listener) }()
	return s
}

// ServeReadiness answers as /readyz does.
func (s *Server) ServeReadiness(w http.ResponseWriter, _ *http.Request) {
	if !s.ready.Load() {
		http.Error(w, "not ready; the log says what for", http.StatusServiceUnavailable)
	}
}

// SetReady sets what /readyz answers.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close stops the server.
func (s *Server) Close() error {
	s.stop()
	return s.server.Close()
}

// Start makes the server a manager.Runnable that is ready once the manager's
// caches have synced.
func (s *Server) Start(context.Context) error {
	s.SetReady(true)
	return nil
}

// NeedLeaderElection is false, because a standby must be Ready too.
func (*Server) NeedLeaderElection() bool { return false }
