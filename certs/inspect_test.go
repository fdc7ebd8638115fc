package certs

import (
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"simmer.dev/simmer/internal/rpc/principal"
)

// inspect checks that Inspect finds a fault for each of want, which is the start
// of its "object: problem", with "warning " before one that is only that.
func (c *cluster) inspect(servingSecret string, more []client.Object, want ...string) {
	c.t.Helper()
	ctx, admission := c.t.Context(), c.AdmissionregistrationV1()
	secrets, err := c.CoreV1().Secrets(testNamespace).List(ctx, metav1.ListOptions{})
	c.must(err)
	mutating, err := admission.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	c.must(err)
	validating, err := admission.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	c.must(err)
	reader := fake.NewClientBuilder().WithLists(secrets, mutating, validating).WithObjects(more...).Build()

	faults, err := Inspect(ctx, reader, testNamespace, servingSecret, c.clock.Now())
	c.must(err)
	var got []string
	for _, fault := range faults {
		line := fault.Object + ": " + fault.Problem
		if fault.Warning {
			line = "warning " + line
		}
		got = append(got, line)
		if fault.Remedy == "" {
			c.t.Errorf("%s has no remedy", line)
		}
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		c.t.Errorf("got the faults\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestInspectionFindsNothingAtAnyPointOfARotation(t *testing.T) {
	for _, lifetime := range []time.Duration{minLifetime, defaultLifetime} {
		c := newCluster(t)
		m := c.replica(Config{Lifetime: lifetime})
		for range 10 {
			c.must(m.sync(t.Context()))
			c.clock.Step(lifetime / 4)
			c.inspect("", nil)
		}
	}
}

func TestInspectionNamesDamageThatNoWebhookMends(t *testing.T) {
	c := newCluster(t)
	c.settle(c.replica(Config{}))
	c.remove(caSecret)
	c.put(principal.RouterSecret, c.data(principal.PoolctlSecret))
	c.put(principal.StoreSecret, nil)
	c.remove(principal.TriggersSecret)
	_, err := c.AdmissionregistrationV1().ValidatingWebhookConfigurations().Update(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: webhookConfiguration},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "c", ClientConfig: admissionv1.WebhookClientConfig{CABundle: c.foreignSecret(testHost)[keyRoots]}}},
	}, metav1.UpdateOptions{})
	c.must(err)
	c.inspect("", nil,
		"secret/simmer-ca: is missing",
		"secret/simmer-router-tls: x509: certificate is valid for poolctl.simmer.dev, not router.simmer.dev",
		"secret/simmer-store-tls: read tls.crt",
		"secret/simmer-triggers-tls: does not exist",
		"validatingwebhookconfiguration/simmer: the caBundle of c does not trust")
}

func TestInspectionFollowsAnExternalCertificateToItsEnd(t *testing.T) {
	c := newCluster(t)
	m := c.replica(Config{ServingSecret: "mine", Lifetime: maxLifetime})
	c.put("mine", c.foreignSecret(testHost))
	c.settle(m)
	c.inspect("mine", nil)
	c.inspect("other", nil, "secret/other: does not exist")

	c.inspect("mine", []client.Object{settingsOf(nil)}, "certificate/simmer-webhook: does not exist")
	c.inspect("mine", []client.Object{settingsOf(nil), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "cert-manager.io/v1", "kind": "Certificate",
		"metadata": map[string]any{"namespace": testNamespace, "name": requestName},
		"spec":     map[string]any{"issuerRef": map[string]any{"name": "typo"}},
		"status":   map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "False", "message": "waiting"}}},
	}}}, "certificate/simmer-webhook: Issuer typo has not issued Certificate simmer-webhook: waiting")

	c.clock.Step(defaultLifetime - 24*time.Hour)
	c.inspect("mine", nil, "warning secret/mine: has not been renewed, and expires at")
	c.clock.Step(48 * time.Hour)
	c.inspect("mine", nil, "secret/mine: need a current certificate")
}
