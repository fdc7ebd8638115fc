package certs

import (
	"crypto/rand"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

const (
	// TicketPath is how the path of each webhook that issues tickets starts. The rest is a
	// key, which tells the webhook that its caller can read the webhook configurations.
	TicketPath = "/tickets/"
	// ticketWebhooks is how their names end.
	ticketWebhooks = ".tickets.simmer.dev"
)

// TicketKey returns the key that API servers call with. It is not empty once the
// Manager has a ServingCertificate.
func (m *Manager) TicketKey() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ticketKey
}

// issuesTickets reports whether a webhook is to have the key. One that fails closed
// is not, since API servers would show its URL to any client whose write it fails.
func issuesTickets(webhook *admissionv1.MutatingWebhook) bool {
	return strings.HasSuffix(webhook.Name, ticketWebhooks) && webhook.ClientConfig.Service != nil &&
		ptr.Deref(webhook.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore
}

// ticketKeyOf returns the key that all the webhooks for tickets have, or else a new one.
// The configuration is the only place where it is kept, so to remove a path is to change the key.
func ticketKeyOf(webhooks []admissionv1.MutatingWebhook) (string, error) {
	paths := map[string]bool{}
	for i := range webhooks {
		if issuesTickets(&webhooks[i]) {
			paths[ptr.Deref(webhooks[i].ClientConfig.Service.Path, "")] = true
		}
	}
	if len(paths) == 0 {
		return "", fmt.Errorf("MutatingWebhookConfiguration %s has no webhook *%s with the failurePolicy Ignore; apply the chart again",
			webhookConfiguration, ticketWebhooks)
	}
	fresh := strings.ToLower(rand.Text()) // A path's parts must be DNS names.
	for path := range paths {
		if key, ok := strings.CutPrefix(path, TicketPath); ok && len(paths) == 1 && len(key) == len(fresh) {
			return key, nil
		}
	}
	return fresh, nil
}
