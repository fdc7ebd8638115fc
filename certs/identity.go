package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/kube/informer"
)

// An Identity is a component's certificate and the roots that it trusts, kept
// current as they rotate. It is safe for concurrent use.
type Identity struct {
	mu      sync.Mutex // guards the fields below
	current *credential
	changed chan struct{} // closed and replaced when the roots change
}

// Watch waits until the Secret holds a key pair and roots, and then follows it
// until ctx ends. While the Secret is missing or damaged, the Identity keeps the
// last good contents.
func Watch(ctx context.Context, client kubernetes.Interface, namespace, secret string) (*Identity, error) {
	logger := log.FromContext(ctx).WithValues("secret", secret)
	identity := &Identity{changed: make(chan struct{})}
	loaded := make(chan struct{})
	markLoaded := sync.OnceFunc(func() { close(loaded) })

	go informer.WatchObject(ctx, client.CoreV1().Secrets(namespace), secret, func(s *corev1.Secret, _ error) {
		if s == nil {
			return
		}
		next, err := parseCredential(s.Data)
		if err != nil {
			logger.Error(err, "Ignoring a damaged certificate")
			return
		}
		identity.set(next)
		markLoaded()
	})
	logger.Info("Waiting for the certificate that simmer-webhook issues")
	select {
	case <-loaded:
		logger.Info("Loaded the certificate")
		return identity, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for simmer-webhook to write Secret %s/%s: %w", namespace, secret, context.Cause(ctx))
	}
}

func (id *Identity) set(next *credential) {
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.current != nil && !bytes.Equal(id.current.rootsPEM, next.rootsPEM) {
		close(id.changed)
		id.changed = make(chan struct{})
	}
	id.current = next
}

func (id *Identity) get() *credential {
	id.mu.Lock()
	defer id.mu.Unlock()
	return id.current
}

// Certificate returns the current key pair, which must not be modified.
func (id *Identity) Certificate() *tls.Certificate {
	return &id.get().pair
}

// Roots returns the trusted roots in PEM, which must not be modified, and a
// channel that is closed when they change.
func (id *Identity) Roots() (pem []byte, changed <-chan struct{}) {
	id.mu.Lock()
	defer id.mu.Unlock()
	return id.current.rootsPEM, id.changed
}

// ServerConfig accepts only clients with a certificate for clientName. Each
// handshake uses the key pair and roots of that moment.
func (id *Identity) ServerConfig(clientName string) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		NextProtos:     []string{"h2"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return id.Certificate(), nil },
		// ClientCAs cannot change, so VerifyConnection does the checking.
		ClientAuth:       tls.RequireAnyClientCert,
		VerifyConnection: id.verifier(clientName, x509.ExtKeyUsageClientAuth),
	}
}

// ClientConfig accepts only a server with a certificate for serverName. Each
// handshake uses the key pair and roots of that moment.
func (id *Identity) ClientConfig(serverName string) *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		NextProtos:           []string{"h2"},
		ServerName:           serverName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return id.Certificate(), nil },
		// RootCAs cannot change, so VerifyConnection does the checking.
		InsecureSkipVerify: true,
		VerifyConnection:   id.verifier(serverName, x509.ExtKeyUsageServerAuth),
	}
}

func (id *Identity) verifier(name string, usage x509.ExtKeyUsage) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the peer showed no certificate")
		}
		options := x509.VerifyOptions{DNSName: name, Roots: poolOf(id.get().roots), KeyUsages: []x509.ExtKeyUsage{usage}}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return fmt.Errorf("the peer is not %s: %w", name, err)
		}
		return nil
	}
}
