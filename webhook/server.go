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
	// requestTimeout is longer than an API server waits.
	requestTimeout = 15 * time.Second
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
	admission := &http.Server{Handler: s.handler, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	// An API server keeps idle connections for 90 s, even to a replica that has left the Service, and does not
	// resend a request. So if this replica's node were lost, each connection that it had kept would fail a write.
	admission.SetKeepAlivesEnabled(false)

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
