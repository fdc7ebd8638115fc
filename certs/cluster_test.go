package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
)

const (
	testNamespace = "system"
	testHost      = "simmer-webhook.system.svc"
)

// A cluster is a fake API server that, like a real one, refuses stale writes.
type cluster struct {
	*fake.Clientset
	t     *testing.T
	clock *clocktesting.FakeClock
}

func newCluster(t *testing.T) *cluster {
	meta := metav1.ObjectMeta{Name: webhookConfiguration, ResourceVersion: "0"}
	c := &cluster{t: t, clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), Clientset: fake.NewSimpleClientset(
		&admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{ticketWebhook("a"), ticketWebhook("b"), {Name: "d"}}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{{Name: "c"}}},
	)}
	version := 0 // the fake runs one action at a time
	c.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		version++
		stale := func(name, read string) error {
			stored, err := c.Tracker().Get(action.GetResource(), action.GetNamespace(), name)
			if err == nil && read != "" && stored.(metav1.Object).GetResourceVersion() != read {
				return apierrors.NewConflict(action.GetResource().GroupResource(), name, errors.New("stale"))
			}
			return nil
		}
		switch action := action.(type) {
		case clienttesting.CreateAction: // or an update
			written := action.GetObject().(metav1.Object)
			err := stale(written.GetName(), written.GetResourceVersion())
			written.SetResourceVersion(strconv.Itoa(version))
			return err != nil, nil, err
		case clienttesting.PatchActionImpl:
			var patch unstructured.Unstructured
			if err := json.Unmarshal(action.Patch, &patch.Object); err != nil {
				return true, nil, err
			}
			if err := stale(action.Name, patch.GetResourceVersion()); err != nil {
				return true, nil, err
			}
			patch.SetResourceVersion(strconv.Itoa(version))
			action.Patch, _ = json.Marshal(patch.Object)
			return clienttesting.ObjectReaction(c.Tracker())(action)
		}
		return false, nil, nil
	})
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) replica(config Config) *Manager {
	c.t.Helper()
	config.Namespace = testNamespace
	m, err := NewManager(c.Clientset, config)
	c.must(err)
	m.clock = c.clock
	return m
}

// settle syncs the replicas, and again once a new caBundle has had its time.
func (c *cluster) settle(replicas ...*Manager) {
	c.t.Helper()
	for range 2 {
		for _, m := range replicas {
			c.must(m.sync(c.t.Context()))
		}
		c.clock.Step(settleTime)
	}
}

func (c *cluster) data(secret string) map[string][]byte {
	c.t.Helper()
	stored, err := c.CoreV1().Secrets(testNamespace).Get(c.t.Context(), secret, metav1.GetOptions{})
	c.must(err)
	return stored.Data
}

func (c *cluster) credential(secret string) *credential {
	c.t.Helper()
	parsed, err := parseCredential(c.data(secret))
	c.must(err)
	return parsed
}

func (c *cluster) put(name string, data map[string][]byte) {
	c.t.Helper()
	secrets, secret := c.CoreV1().Secrets(testNamespace), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	_, err := secrets.Update(c.t.Context(), secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = secrets.Create(c.t.Context(), secret, metav1.CreateOptions{})
	}
	c.must(err)
}

func (c *cluster) remove(secret string) {
	c.t.Helper()
	c.must(c.CoreV1().Secrets(testNamespace).Delete(c.t.Context(), secret, metav1.DeleteOptions{}))
}

// writes counts the writes since it was last called.
func (c *cluster) writes() int {
	n := 0
	for _, action := range c.Actions() {
		if verb := action.GetVerb(); verb == "create" || verb == "update" || verb == "patch" {
			n++
		}
	}
	c.ClearActions()
	return n
}

// admits checks a replica's certificate as an API server would, for each webhook.
func (c *cluster) admits(m *Manager) error {
	serving, err := m.ServingCertificate()
	if err != nil {
		return err
	}
	return c.trusts(serving)
}

func (c *cluster) trusts(serving *tls.Certificate) error {
	admission := c.AdmissionregistrationV1()
	mutating, err := admission.MutatingWebhookConfigurations().Get(c.t.Context(), webhookConfiguration, metav1.GetOptions{})
	c.must(err)
	validating, err := admission.ValidatingWebhookConfigurations().Get(c.t.Context(), webhookConfiguration, metav1.GetOptions{})
	c.must(err)
	return errors.Join(
		c.verify(serving.Leaf, testHost, mutating.Webhooks[0].ClientConfig.CABundle),
		c.verify(serving.Leaf, testHost, mutating.Webhooks[1].ClientConfig.CABundle),
		c.verify(serving.Leaf, testHost, validating.Webhooks[0].ClientConfig.CABundle),
	)
}

func (c *cluster) verify(leaf *x509.Certificate, name string, roots []byte) error {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	_, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: pool, CurrentTime: c.clock.Now()})
	return err
}

// foreignSecret returns a certificate for name from a CA of its own.
func (c *cluster) foreignSecret(name string) map[string][]byte {
	c.t.Helper()
	issuer, err := newRoot(c.clock.Now())
	c.must(err)
	usages := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	data, err := authority{issuer}.leafData(schedule{c.clock.Now(), defaultLifetime}, leaf{name: name, usages: usages}, nil)
	c.must(err)
	return data
}
