// Package certs issues and rotates the certificates of Simmer's components.
//
// Every webhook replica runs a Manager. They share one CA through a Secret, and
// need no leader, because each write is conditional on what was read. The other
// components Watch the one Secret that holds their own certificate.
package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	caSecret       = "simmer-ca"
	webhookSecret  = "simmer-webhook-tls"
	webhookService = "simmer-webhook"
	// webhookConfiguration names both the mutating and the validating one.
	webhookConfiguration = "simmer"

	defaultLifetime = 90 * 24 * time.Hour
	minLifetime     = 30 * time.Second
	maxLifetime     = 2 * 365 * 24 * time.Hour

	// settleTime is allowed for API servers to notice a new caBundle.
	settleTime  = time.Second
	syncTimeout = 15 * time.Second
)

var syncBackoff = backoff.Exponential{Initial: settleTime, Max: syncTimeout}

// Config configures a Manager.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// ServingSecret names a TLS Secret, kept by someone else, with the webhook's
	// serving certificate. By default the Manager issues that one too. While the
	// ConfigMap simmer-cert-manager exists, it asks cert-manager to keep the Secret.
	ServingSecret string
	// Lifetime is how long an issued certificate is valid, and how often a new
	// root is made: from 30 seconds to two years. The default is 90 days.
	Lifetime time.Duration
}

// A leaf is a certificate that the Manager keeps in a Secret.
type leaf struct {
	secret string
	name   string
	usages []x509.ExtKeyUsage
}

func leavesIn(namespace string) []leaf {
	serving := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	mutual := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	return []leaf{
		{webhookSecret, servingNameIn(namespace), serving},
		{principal.PoolctlSecret, principal.Poolctl, mutual},
		{principal.RouterSecret, principal.Router, mutual},
		{principal.StoreSecret, principal.Store, serving},
		{principal.BuilderSecret, principal.Builder, mutual},
		{principal.TriggersSecret, principal.Triggers, mutual},
		{principal.MetricsSecret, principal.Metrics, serving},
	}
}

// servingNameIn returns the name under which API servers call the webhook.
func servingNameIn(namespace string) string { return webhookService + "." + namespace + ".svc" }

// A Manager keeps the CA, the components' certificates, and the caBundle and key of the
// webhook configurations current, and restores any that is deleted or damaged.
type Manager struct {
	client      kubernetes.Interface
	config      Config
	clock       clock.Clock
	servingName string
	leaves      []leaf

	// Only the goroutine of Run uses these.
	external *credential // the last good contents of the ServingSecret
	caBundle []byte      // as last published
	settled  time.Time   // when every API server should have that caBundle
	// shortest is the lifetime, or that of a leaf from before the lifetime was raised.
	shortest time.Duration

	mu        sync.Mutex // guards the fields below; only Run writes them
	authority authority
	serving   *credential
	ticketKey string
	problem   error // why the last sync failed
}

// NewManager returns a Manager, which does nothing until it is Run.
func NewManager(client kubernetes.Interface, config Config) (*Manager, error) {
	config.Lifetime = cmp.Or(config.Lifetime, defaultLifetime)
	leaves := leavesIn(config.Namespace)
	switch {
	case config.Namespace == "":
		return nil, errors.New("no namespace is set for the certificates")
	case config.Lifetime < minLifetime || config.Lifetime > maxLifetime:
		return nil, fmt.Errorf("certificate lifetime %s: must be from %s to %s", config.Lifetime, minLifetime, maxLifetime)
	case config.ServingSecret == caSecret || slices.ContainsFunc(leaves, func(l leaf) bool { return l.secret == config.ServingSecret }):
		return nil, fmt.Errorf("certificate Secret %s: Simmer writes the Secret of that name; give yours another", config.ServingSecret)
	}
	return &Manager{
		client:      client,
		config:      config,
		clock:       clock.RealClock{},
		servingName: servingNameIn(config.Namespace),
		leaves:      leaves,
		shortest:    config.Lifetime,
	}, nil
}

// Run works until ctx ends. It logs failures and tries again.
func (m *Manager) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	changed := m.watch(ctx, &background)
	if m.config.ServingSecret != "" {
		r := requester{client: m.client, namespace: m.config.Namespace, secret: m.config.ServingSecret, dnsName: m.servingName}
		background.Go(func() { r.run(ctx) })
	}

	failures := 0
	for {
		attempt, cancel := context.WithTimeout(ctx, syncTimeout)
		err := m.sync(attempt)
		cancel()

		wait := min(m.shortest/30, time.Minute)
		switch {
		case err == nil:
			failures = 0
		case lostRace(err):
			wait = settleTime // and the winner's write wakes us sooner
		case ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "Could not bring the certificates up to date")
			failures++
			wait = min(wait, syncBackoff.Delay(failures))
		}
		if m.clock.Now().Before(m.settled.Add(settleTime)) {
			wait = settleTime // a certificate may be waiting for the caBundle
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-m.clock.After(wait):
		}
	}
}

// watch signals each change to an object that sync reads.
func (m *Manager) watch(ctx context.Context, watches *sync.WaitGroup) <-chan struct{} {
	changed := wakeup.New()
	for _, name := range m.secretNames() {
		watches.Go(func() {
			signalChanges[corev1.Secret](ctx, m.client.CoreV1().Secrets(m.config.Namespace), name, changed)
		})
	}
	admission := m.client.AdmissionregistrationV1()
	watches.Go(func() {
		signalChanges[admissionv1.MutatingWebhookConfiguration](ctx, admission.MutatingWebhookConfigurations(), webhookConfiguration, changed)
	})
	watches.Go(func() {
		signalChanges[admissionv1.ValidatingWebhookConfiguration](ctx, admission.ValidatingWebhookConfigurations(), webhookConfiguration, changed)
	})
	return changed
}

// signalChanges signals each change to the named object, until ctx ends.
func signalChanges[T any, List runtime.Object](ctx context.Context, resource informer.Resource[List], name string, changed wakeup.Signal) {
	informer.WatchObject(ctx, resource, name, func(_ *T, err error) {
		if err == nil {
			changed.Send()
		}
	})
}

// Roots returns the internal CA's roots in PEM. It is not empty once the
// Manager has a ServingCertificate.
func (m *Manager) Roots() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.authority.bundle()
}

// ServingCertificate returns a certificate for the webhook that API servers
// trust, or says why there is none.
func (m *Manager) ServingCertificate() (*tls.Certificate, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.serving != nil && m.clock.Now().Before(m.serving.pair.Leaf.NotAfter) {
		return &m.serving.pair, nil
	}
	if m.problem != nil {
		return nil, fmt.Errorf("no serving certificate: %w", m.problem)
	}
	return nil, errors.New("no serving certificate yet")
}
