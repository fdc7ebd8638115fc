package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/internal/x/connlimit"
)

const (
	readinessInterval = 200 * time.Millisecond

	maxConnections = 1024 // +limit=webhook-connections
	maxHeaderBytes = 8 << 10
	// requestTimeout is longer than an API server waits, and idleTimeout than it keeps a connection.
	requestTimeout = 15 * time.Second
	idleTimeout    = 2 * time.Minute
)

// certificates is what the server needs of certs.Manager.
type certificates interface {
	Run(context.Context)
	ServingCertificate() (*tls.Certificate, error)
}

type server struct {
	port          int
	handler       http.Handler
	certificates  certificates
	setReady      func(bool)
	shutdownDelay time.Duration
}

func (s *server) run(ctx context.Context) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(s.port))
	if err != nil {
		return fmt.Errorf("listen for admission requests: %w", err)
	}
	listener = tls.NewListener(connlimit.Listener(listener, maxConnections), &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"}, // what API servers speak to a Service
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificates.ServingCertificate() },
	})
	admission := &http.Server{
		Handler: closeOnceDone(ctx, s.handler), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.shutdownDelay, stop) })()

	background.Go(func() { s.certificates.Run(serving) })
	background.Go(func() {
		// A certificate also stops being good by expiring, which nothing announces.
		wait.UntilWithContext(serving, func(context.Context) {
			_, err := s.certificates.ServingCertificate()
			s.setReady(err == nil && ctx.Err() == nil)
		}, readinessInterval)
	})
	failed := make(chan error, 1)
	background.Go(func() { failed <- admission.Serve(listener) })
	select {
	case err := <-failed:
		return fmt.Errorf("serve admission requests: %w", err)
	case <-serving.Done():
		return admission.Shutdown(context.WithoutCancel(ctx)) // The server's timeouts bound this.
	}
}

// closeOnceDone ends each connection with its response once ctx is done. An API
// server would otherwise reuse it up to the moment that this process closes it,
// and it does not resend a request that was lost that way.
func closeOnceDone(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
