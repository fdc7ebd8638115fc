package certs

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ticketWebhook(prefix string) admissionv1.MutatingWebhook {
	return admissionv1.MutatingWebhook{
		Name: prefix + ticketWebhooks, FailurePolicy: new(admissionv1.Ignore),
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Name: webhookService}},
	}
}

func (c *cluster) mutating() *admissionv1.MutatingWebhookConfiguration {
	c.t.Helper()
	stored, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(c.t.Context(), webhookConfiguration, metav1.GetOptions{})
	c.must(err)
	return stored
}

func (c *cluster) editMutating(edit func([]admissionv1.MutatingWebhook)) {
	c.t.Helper()
	stored := c.mutating()
	edit(stored.Webhooks)
	_, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(c.t.Context(), stored, metav1.UpdateOptions{})
	c.must(err)
}

func TestReplicasShareTheKeyInTheConfigurationUntilAPathIsRemoved(t *testing.T) {
	c := newCluster(t)
	first, second := c.replica(Config{}), c.replica(Config{})
	agreed := func() string {
		t.Helper()
		c.settle(first, second)
		var paths []string
		for _, webhook := range c.mutating().Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				paths = append(paths, service.Name+*service.Path)
			}
		}
		key := first.TicketKey()
		if want := webhookService + TicketPath + key; len(key) < 26 || second.TicketKey() != key || !slices.Equal(paths, []string{want, want}) {
			t.Fatalf("got the keys %q and %q, and the paths %q; want one long key in all", key, second.TicketKey(), paths)
		}
		return key
	}
	key := agreed()
	second = c.replica(Config{})
	if agreed() != key {
		t.Error("a restart changed the key")
	}
	c.editMutating(func(webhooks []admissionv1.MutatingWebhook) { webhooks[0].ClientConfig.Service.Path = nil })
	if agreed() == key {
		t.Error("the key outlived its path")
	}
}

func TestWebhookThatFailsClosedGetsNoKey(t *testing.T) {
	c := newCluster(t)
	c.editMutating(func(webhooks []admissionv1.MutatingWebhook) {
		webhooks[0].FailurePolicy, webhooks[1].FailurePolicy = new(admissionv1.Fail), nil
	})
	m := c.replica(Config{})
	for range 2 {
		_ = m.sync(t.Context()) // ServingCertificate repeats the error.
		c.clock.Step(settleTime)
	}
	if _, err := m.ServingCertificate(); err == nil || !strings.Contains(err.Error(), "failurePolicy Ignore") {
		t.Errorf("got the error %v, want the replica unready for that reason", err)
	}
	if path := c.mutating().Webhooks[0].ClientConfig.Service.Path; path != nil {
		t.Errorf("got the path %q, want none", *path)
	}
}
