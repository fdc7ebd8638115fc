package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/kube/informer"
)

// WatchKeyPair returns a server's configuration whose key pair follows a TLS Secret,
// from any issuer, until ctx ends. Handshakes fail until the Secret first holds a
// pair. While it is missing or damaged, the last good pair stays in use.
func WatchKeyPair(ctx context.Context, client kubernetes.Interface, namespace, secret string) *tls.Config {
	logger := log.FromContext(ctx).WithValues("secret", secret)
	var current atomic.Pointer[tls.Certificate]
	go informer.WatchObject(ctx, client.CoreV1().Secrets(namespace), secret, func(s *corev1.Secret, _ error) {
		if s == nil {
			return
		}
		pair, err := tls.X509KeyPair(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey])
		if err != nil {
			logger.Error(err, "Ignoring a damaged certificate")
			return
		}
		current.Store(&pair)
		logger.Info("Loaded the certificate")
	})
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if pair := current.Load(); pair != nil {
				return pair, nil
			}
			return nil, fmt.Errorf("there is no key pair in the Secret %s/%s", namespace, secret)
		},
	}
}
