package control

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/fetcher-sidecar/internal/statedir"
	"simmer.dev/simmer/internal/rpc/principal"
)

const rootsFile = "roots.pem"

var errNoRoots = errors.New("the roots hold no certificate in PEM")

// trust holds the roots against which poolctl is checked.
type trust struct {
	dir  statedir.Dir
	pool atomic.Pointer[x509.CertPool]

	mu  sync.Mutex // Orders replacements.
	pem []byte
}

// Roots returns the roots that poolctl last sent, or else the injected ones.
func Roots(dir statedir.Dir, injected []byte) ([]byte, error) {
	roots, err := dir.Read(rootsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return injected, nil
	}
	return roots, err
}

func loadTrust(dir statedir.Dir, injected []byte) (*trust, error) {
	roots, err := Roots(dir, injected)
	if err != nil {
		return nil, err
	}
	pool, err := parseRoots(roots)
	if err != nil {
		return nil, err
	}
	t := &trust{dir: dir, pem: roots}
	t.pool.Store(pool)
	return t, nil
}

// replace applies to new connections. Those that are open stay so, which is how
// poolctl moves a pod to a CA that its old one never overlapped with.
func (t *trust) replace(roots []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if bytes.Equal(roots, t.pem) {
		return nil
	}
	pool, err := parseRoots(roots)
	if err != nil {
		return err
	}
	if err := t.dir.WriteDurably(rootsFile, roots); err != nil {
		return fmt.Errorf("record the roots: %w", err)
	}
	t.pem = roots
	t.pool.Store(pool)
	return nil
}

func parseRoots(roots []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(roots) {
		return nil, errNoRoots
	}
	return pool, nil
}

// serverConfig admits poolctl and nobody else.
func (t *trust) serverConfig() (*tls.Config, error) {
	certificate, err := selfSigned()
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			MinVersion:   tls.VersionTLS13,
			NextProtos:   []string{"h2"},
			Certificates: []tls.Certificate{certificate},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    t.pool.Load(),
			// A resumed session could outlive the root that admitted it.
			SessionTicketsDisabled: true,
			// Routers hold certificates from the same CA.
			VerifyConnection: func(state tls.ConnectionState) error {
				return state.PeerCertificates[0].VerifyHostname(principal.Poolctl)
			},
		}, nil
	}}, nil
}

// selfSigned makes a key that only encrypts the connection. What tells poolctl
// which pod it has reached is the identity token.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: api.FetcherName},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(100, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
