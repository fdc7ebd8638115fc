package certs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A configuration is what the Manager needs of a webhook configuration, of
// either kind.
type configuration struct {
	kind            string
	resourceVersion string
	webhooks        []webhookTrust // as they were read
	ticketKey       string         // what the webhooks for tickets are to have, if it has any
	patch           func(context.Context, []byte) error
}

// webhookTrust is a webhook's entry in a strategic merge patch.
type webhookTrust struct {
	Name         string      `json:"name"`
	ClientConfig clientTrust `json:"clientConfig"`
}

type clientTrust struct {
	CABundle []byte `json:"caBundle"`
	// Service is set only for a webhook that issues tickets.
	Service *servicePath `json:"service,omitempty"`
}

type servicePath struct {
	Path string `json:"path"`
}

type patcher[T any] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func patchWith[T any](client patcher[T]) func(context.Context, []byte) error {
	return func(ctx context.Context, patch []byte) error {
		_, err := client.Patch(ctx, webhookConfiguration, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	}
}

// readConfigurations returns those that it can read, and an error for the rest.
func (m *Manager) readConfigurations(ctx context.Context) ([]configuration, error) {
	var found []configuration
	mutators := m.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	mutating, mutatingErr := mutators.Get(ctx, webhookConfiguration, metav1.GetOptions{})
	if mutatingErr == nil {
		c := configuration{kind: "MutatingWebhookConfiguration", resourceVersion: mutating.ResourceVersion, patch: patchWith(mutators)}
		for _, webhook := range mutating.Webhooks {
			trust := clientTrust{CABundle: webhook.ClientConfig.CABundle}
			if issuesTickets(&webhook) {
				trust.Service = &servicePath{ptr.Deref(webhook.ClientConfig.Service.Path, "")}
			}
			c.webhooks = append(c.webhooks, webhookTrust{webhook.Name, trust})
		}
		c.ticketKey, mutatingErr = ticketKeyOf(mutating.Webhooks)
		found = append(found, c)
	}
	validators := m.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	validating, validatingErr := validators.Get(ctx, webhookConfiguration, metav1.GetOptions{})
	if validatingErr == nil {
		c := configuration{kind: "ValidatingWebhookConfiguration", resourceVersion: validating.ResourceVersion, patch: patchWith(validators)}
		for _, webhook := range validating.Webhooks {
			c.webhooks = append(c.webhooks, webhookTrust{webhook.Name, clientTrust{CABundle: webhook.ClientConfig.CABundle}})
		}
		found = append(found, c)
	}
	if err := errors.Join(mutatingErr, validatingErr); err != nil {
		return found, fmt.Errorf("read the webhook configurations: %w", err)
	}
	return found, nil
}

// publish gives every webhook the caBundle, and those for tickets their key, and notes when that will have settled.
func (m *Manager) publish(ctx context.Context, configurations []configuration, caBundle []byte) error {
	// Another replica may have made the change, a moment ago.
	changed := m.caBundle != nil && !bytes.Equal(m.caBundle, caBundle)
	var errs []error
	for _, c := range configurations {
		var err error
		if wanted := c.wanted(caBundle); !reflect.DeepEqual(c.webhooks, wanted) {
			changed = true
			err = c.set(ctx, wanted)
		}
		if err == nil && c.ticketKey != "" {
			m.mu.Lock()
			m.ticketKey = c.ticketKey
			m.mu.Unlock()
		}
		errs = append(errs, err)
	}
	m.caBundle = caBundle
	if changed {
		m.settled = m.clock.Now().Add(settleTime)
	}
	return errors.Join(errs...)
}

func (c configuration) wanted(caBundle []byte) (webhooks []webhookTrust) {
	for _, webhook := range c.webhooks {
		trust := clientTrust{CABundle: caBundle}
		if webhook.ClientConfig.Service != nil {
			trust.Service = &servicePath{TicketPath + c.ticketKey}
		}
		webhooks = append(webhooks, webhookTrust{webhook.Name, trust})
	}
	return webhooks
}

// set patches, since an update would drop fields newer than our types.
func (c configuration) set(ctx context.Context, webhooks []webhookTrust) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": c.resourceVersion},
		"webhooks": webhooks,
	})
	if err == nil {
		err = c.patch(ctx, patch)
	}
	if err != nil {
		return fmt.Errorf("set the caBundle of %s %s: %w", c.kind, webhookConfiguration, err)
	}
	log.FromContext(ctx).Info("Set the caBundle", "kind", c.kind)
	return nil
}
