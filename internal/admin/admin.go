// Package admin serves a component's probes and metrics.
package admin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A Server answers /healthz, /readyz and /metrics. It is live from the start,
// so that a component that waits for something is not restarted for it.
type Server struct {
	server *http.Server
	ready  atomic.Bool
}

// Listen starts a server that is not yet ready.
func Listen(_ context.Context, _ *rest.Config, _ string, port int) (*Server, error) {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, fmt.Errorf("listen for probes and metrics: %w", err)
	}
	mux := http.NewServeMux()
	s := &Server{server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}}
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "not ready; the log says what for", http.StatusServiceUnavailable)
		}
	})
	// If serving fails, the liveness probe says so.
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// SetReady sets what /readyz answers.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close stops the server.
func (s *Server) Close() error { return s.server.Close() }

// Start makes the server a manager.Runnable that is ready once the manager's
// caches have synced.
func (s *Server) Start(context.Context) error {
	s.SetReady(true)
	return nil
}

// NeedLeaderElection is false, because a standby must be Ready too.
func (*Server) NeedLeaderElection() bool { return false }
