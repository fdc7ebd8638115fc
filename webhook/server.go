package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"simmer.dev/simmer/internal/admin"
)

const readinessInterval = 200 * time.Millisecond

// certificates is what the server needs of certs.Manager.
type certificates interface {
	Run(context.Context)
	ServingCertificate() (*tls.Certificate, error)
}

type server struct {
	port, adminPort int
	hooks           map[string]http.Handler
	certificates    certificates
	shutdownDelay   time.Duration
}

func (s *server) run(ctx context.Context) error {
	admission := ctrlwebhook.NewServer(ctrlwebhook.Options{Port: s.port, TLSOpts: []func(*tls.Config){func(c *tls.Config) {
		c.NextProtos = []string{"http/1.1"} // what API servers speak to a Service
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificates.ServingCertificate() }
	}}})
	for path, hook := range s.hooks {
		admission.Register(path, closeOnceDone(ctx, hook))
	}
	probes, err := admin.Listen(ctx, nil, "", s.adminPort)
	if err != nil {
		return err
	}
	defer probes.Close()

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(s.shutdownDelay, stop) })()

	background.Go(func() { s.certificates.Run(serving) })
	background.Go(func() {
		// A certificate also stops being good by expiring, which nothing announces.
		listening, checkListening := false, admission.StartedChecker()
		wait.UntilWithContext(serving, func(context.Context) {
			_, err := s.certificates.ServingCertificate()
			listening = listening || (err == nil && checkListening(nil) == nil)
			probes.SetReady(listening && err == nil && ctx.Err() == nil)
		}, readinessInterval)
	})
	if err := admission.Start(serving); err != nil {
		return fmt.Errorf("serve admission requests: %w", err)
	}
	return nil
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
