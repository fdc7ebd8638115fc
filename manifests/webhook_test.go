package manifests

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
)

func TestWebhooksForTicketsComeFirstAndAloneFailOpen(t *testing.T) {
	rendered := render(t)
	for i, webhook := range objects[admissionv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration", 1)["simmer"].Webhooks {
		forTickets := strings.HasSuffix(webhook.Name, ".tickets.simmer.dev")
		failsOpen, hasPath := *webhook.FailurePolicy == admissionv1.Ignore, webhook.ClientConfig.Service.Path != nil
		if forTickets != (i < 3) || failsOpen != forTickets || hasPath == forTickets {
			t.Errorf("%s is number %d; it fails open: %t, and has a path: %t", webhook.Name, i, failsOpen, hasPath)
		}
	}
	for _, webhook := range objects[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration", 1)["simmer"].Webhooks {
		if *webhook.FailurePolicy != admissionv1.Fail {
			t.Errorf("%s fails open", webhook.Name)
		}
	}
}
