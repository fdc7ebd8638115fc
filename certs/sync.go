package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// fieldManager owns the Manager's writes, so that applying manifests keeps them.
const fieldManager = "simmer-certs"

// managedLabels returns the labels of the objects that the Manager creates.
func managedLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "simmer", "app.kubernetes.io/managed-by": webhookService}
}

// secrets holds Secrets by name, as read. One that does not exist is absent.
type secrets map[string]*corev1.Secret

func (s secrets) data(name string) map[string][]byte {
	if secret := s[name]; secret != nil {
		return secret.Data
	}
	return nil
}

// lostRace reports whether another replica made a write first.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// sync brings everything up to date once.
//
// It reads from the API server, not from a cache, and reads the CA last. What it
// then writes is derived from a CA no older than the object that it replaces, so
// a slow replica cannot undo a faster one's work: its write conflicts.
func (m *Manager) sync(ctx context.Context) (err error) {
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.problem = err
	}()
	configurations, configurationErr := m.readConfigurations(ctx)
	stored, err := m.readSecrets(ctx)
	if err != nil {
		return err
	}
	s := schedule{now: m.clock.Now(), lifetime: m.config.Lifetime}
	externalErr := m.readExternal(stored, s)
	caBundle, err := m.syncAuthority(ctx, stored, s)
	if err != nil {
		return err
	}
	// The other components get their certificates even if the webhook cannot serve.
	publishErr := errors.Join(configurationErr, m.publish(ctx, configurations, caBundle))
	issued, leavesErr := m.syncLeaves(ctx, stored, s)

	candidate := issued
	if m.config.ServingSecret != "" {
		candidate = m.external
	}
	if candidate != nil && publishErr == nil && !m.clock.Now().Before(m.settled) {
		m.mu.Lock()
		m.serving = candidate
		m.mu.Unlock()
	}
	return errors.Join(externalErr, publishErr, leavesErr)
}

// secretNames lists the Secrets to read, the CA's last.
func (m *Manager) secretNames() []string {
	var names []string
	if m.config.ServingSecret != "" {
		names = append(names, m.config.ServingSecret)
	}
	for _, l := range m.leaves {
		names = append(names, l.secret)
	}
	return append(names, caSecret)
}

func (m *Manager) readSecrets(ctx context.Context) (secrets, error) {
	stored := secrets{}
	for _, name := range m.secretNames() {
		secret, err := m.client.CoreV1().Secrets(m.config.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			stored[name] = secret
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read Secret %s: %w", name, err)
		}
	}
	return stored, nil
}

func (m *Manager) readExternal(stored secrets, s schedule) error {
	name := m.config.ServingSecret
	if name == "" {
		return nil
	}
	if stored[name] == nil {
		return fmt.Errorf("there is no Secret %s/%s yet; you or cert-manager must create it with a certificate for %s", m.config.Namespace, name, m.servingName)
	}
	external, err := parseExternal(stored.data(name), m.servingName, s.now)
	if err != nil {
		return fmt.Errorf("use Secret %s/%s: %w", m.config.Namespace, name, err)
	}
	m.external = external
	return nil
}

// syncAuthority rotates and stores the CA, and returns the caBundle.
func (m *Manager) syncAuthority(ctx context.Context, stored secrets, s schedule) ([]byte, error) {
	inUse := map[string]*x509.Certificate{}
	m.shortest = s.lifetime
	for _, l := range m.leaves {
		if c, err := parseCredential(stored.data(l.secret)); err == nil {
			inUse[l.secret] = c.pair.Leaf
			m.shortest = min(m.shortest, max(lifetimeOf(c.pair.Leaf), minLifetime))
		}
	}
	ca, err := m.recoverAuthority(stored).rotated(s, inUse)
	if err != nil {
		return nil, err
	}
	data, err := ca.encode()
	if err != nil {
		return nil, err
	}

	external := parseExternalRoots(stored.data(caSecret))
	var externalInUse []*x509.Certificate
	if m.external != nil {
		externalInUse = m.external.roots
	}
	external.refresh(s.now, externalInUse)
	if len(external) > 0 {
		data[keyExternalRoots], err = json.Marshal(external)
		if err != nil {
			return nil, fmt.Errorf("encode the external roots: %w", err)
		}
	}

	if err := m.store(ctx, stored, caSecret, corev1.SecretTypeOpaque, data); err != nil {
		return nil, err
	}
	m.mu.Lock()
	m.authority = ca
	m.mu.Unlock()
	return slices.Concat(ca.bundle(), external.bundle()), nil
}

// recoverAuthority returns the stored CA or, if that is gone, the best that is
// left of it. Running pods trust only its roots, and would refuse a fresh one.
func (m *Manager) recoverAuthority(stored secrets) authority {
	if ca := parseAuthority(stored.data(caSecret)); ca.canSign() {
		return ca
	}
	if m.authority.canSign() {
		return m.authority
	}
	for _, l := range m.leaves {
		if keyless := parseAuthority(stored.data(l.secret)); len(keyless) > 0 {
			return keyless
		}
	}
	return nil
}

// syncLeaves renews and stores the leaves, and returns the webhook's.
func (m *Manager) syncLeaves(ctx context.Context, stored secrets, s schedule) (*credential, error) {
	var serving *credential
	var errs []error
	for _, l := range m.leaves {
		data, err := m.authority.leafData(s, l, stored.data(l.secret))
		if err == nil {
			err = m.store(ctx, stored, l.secret, corev1.SecretTypeTLS, data)
		}
		if err == nil && l.secret == webhookSecret {
			serving, err = parseCredential(data)
		}
		errs = append(errs, err)
	}
	return serving, errors.Join(errs...)
}

// store makes a Secret hold data, unless it has changed since it was read.
func (m *Manager) store(ctx context.Context, stored secrets, name string, kind corev1.SecretType, data map[string][]byte) error {
	client := m.client.CoreV1().Secrets(m.config.Namespace)
	var err error
	switch secret := stored[name].DeepCopy(); {
	case secret == nil:
		meta := metav1.ObjectMeta{Name: name, Labels: managedLabels()}
		_, err = client.Create(ctx, &corev1.Secret{ObjectMeta: meta, Type: kind, Data: data}, metav1.CreateOptions{FieldManager: fieldManager})
	case maps.EqualFunc(secret.Data, data, bytes.Equal):
		return nil
	default:
		secret.Data = data
		_, err = client.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", name, err)
	}
	log.FromContext(ctx).Info("Wrote certificates", "secret", name)
	return nil
}
