package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

type fakeCertificates struct {
	current atomic.Pointer[tls.Certificate]
}

func (*fakeCertificates) Run(ctx context.Context) { <-ctx.Done() }

func (f *fakeCertificates) ServingCertificate() (*tls.Certificate, error) {
	if current := f.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("not issued")
}

func listen(t *testing.T) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func awaitReadiness(t *testing.T, ready *atomic.Bool, want bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return ready.Load() == want, nil
	}) != nil {
		t.Fatalf("readiness is not %t", want)
	}
}

func TestReplicaIsReadyWithACertificateAndServesOnAfterItIsStopped(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	first, port := listen(t)
	first.Close()
	certificates := &fakeCertificates{}
	var ready atomic.Bool
	ready.Store(true)
	s := server{port: port, certificates: certificates, setReady: ready.Store, shutdownDelay: shutdownDelay}
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	expectAnswer := func() {
		t.Helper()
		response, err := donor.Client().Post(fmt.Sprintf("https://127.0.0.1:%d/hook", port), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK || !response.Close {
			t.Errorf("got %s, closing: %t; want 200, and no connection left for a lost node to keep", response.Status, response.Close)
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- s.run(ctx) }()

	awaitReadiness(t, &ready, false)
	certificates.current.Store(&donor.TLS.Certificates[0])
	awaitReadiness(t, &ready, true)
	expectAnswer()
	certificates.current.Store(nil) // it has expired
	awaitReadiness(t, &ready, false)
	certificates.current.Store(&donor.TLS.Certificates[0])
	awaitReadiness(t, &ready, true)

	stop()
	expectAnswer()
	awaitReadiness(t, &ready, false)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestPortInUseEndsTheReplica(t *testing.T) {
	_, taken := listen(t)
	s := server{port: taken, certificates: &fakeCertificates{}}
	if err := s.run(t.Context()); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("got error %v, want one about the port", err)
	}
}

func TestBadConfigIsReportedInFull(t *testing.T) {
	config := Config{Port: 70000, AdminPort: 8081}
	config.Injection.FetcherPort = 80
	err := Run(t.Context(), &rest.Config{}, config)
	for _, want := range []string{"no fetcher image", "port 70000", "fetcher port 80"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
