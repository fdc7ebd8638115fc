//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/test/internal/harness"
)

// TestCertificates takes one installation through the three modes. Each step
// starts where the last one ended, so that the webhook rolls only twice.
func TestCertificates(t *testing.T) {
	h := harness.New(t)
	release := keepRelease(t, h)
	step := func(t *testing.T, name string, run func(*testing.T, *harness.Harness)) {
		if !t.Run(name, func(t *testing.T) { run(t, h.For(t)) }) {
			t.FailNow()
		}
	}

	step(t, "a wiped caBundle and deleted Secrets heal", damageHeals)
	step(t, "rotation fails no admission and strands no pod", func(t *testing.T, h *harness.Harness) {
		r := startRotation(t, h)
		step(t, "self-managed", func(_ *testing.T, h *harness.Harness) {
			r.rotateOwnCA(h, func() { r.awaitServing(h, webhookSecret) })
		})
		step(t, "cert-manager, self-signed", func(_ *testing.T, h *harness.Harness) {
			release.set(h, "mode=cert-manager")
			issueSelfSigned(h) // which the new replicas wait for
			h.AwaitRollout(harness.Webhook.Deployment())
			r.awaitServing(h, servingSecret)
			issueSelfSigned(h)
			r.awaitServing(h, servingSecret)
		})
		step(t, "cert-manager, the team's issuer", func(t *testing.T, h *harness.Harness) {
			release.apply(h, "mode=cert-manager", "certManager.issuerRef.kind=ClusterIssuer", "certManager.issuerRef.name=company", "certManager.duration=24h")
			if got := awaitCertificate(h, cmapi.ClusterIssuerKind, "company").Spec.Duration; got == nil || got.Duration != 24*time.Hour {
				t.Errorf("the Certificate asks for %v, want 24h", got)
			}
			runCheck(t, h, "--omit=permissions").names("certificates", "failed", "certificate/simmer-webhook", "ClusterIssuer company has not issued")
			r.rotateExternal(h, func(ca *keyPair) { issueCertificate(h, awaitCertificate(h, cmapi.ClusterIssuerKind, "company"), ca) })
			r.rotateOwnCA(h, func() {})
			runCheck(t, h).has("passed", "certificates", "permissions")
		})
		step(t, "secret", func(_ *testing.T, h *harness.Harness) {
			release.apply(h, "mode=secret", "secretName="+servingSecret)
			h.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-cert-manager"}})
			r.rotateExternal(h, func(ca *keyPair) { supplyCertificate(h, ca) })
			r.rotateOwnCA(h, func() {})
		})
		step(t, "self-managed again, under a new leader", func(t *testing.T, h *harness.Harness) {
			release.set(h)
			r.finish(t, h)
		})
	})
	step(t, "replicas that start together make one root", replicasMakeOneRoot)
	// Last, since the garbage collector takes up to half a minute to learn of a new kind.
	step(t, "cert-manager's objects go with the mode", func(_ *testing.T, h *harness.Harness) {
		for _, object := range []client.Object{&cmapi.Certificate{ObjectMeta: requested}, &cmapi.Issuer{ObjectMeta: requested}} {
			h.Eventually(fmt.Sprintf("the %T is gone", object), func() error {
				if err := h.Refresh(object); !apierrors.IsNotFound(err) {
					return errors.Join(err, errors.New("it is there"))
				}
				return nil
			})
		}
	})
}

func damageHeals(t *testing.T, h *harness.Harness) {
	pool := h.NewPool("dry-run", harness.Python, 0)
	roots := readSystemSecret(h, caSecret)["ca.crt"]

	configuration := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "simmer"}}
	h.Update(configuration, func() { configuration.Webhooks[0].ClientConfig.CABundle = nil })
	h.Within(10*time.Second, "the caBundle is back", func() error {
		if err := h.Refresh(configuration); err != nil || !bytes.Contains(configuration.Webhooks[0].ClientConfig.CABundle, roots) {
			return errors.Join(err, errors.New("it lacks the roots"))
		}
		return tryInjection(h, pool)
	})

	for _, name := range []string{caSecret, principal.RouterSecret, principal.TriggersSecret} {
		h.Delete(systemSecret(name))
		h.Within(10*time.Second, name+" is back", func() error { return h.Refresh(systemSecret(name)) })
		if !bytes.Equal(readSystemSecret(h, name)["ca.crt"], roots) {
			t.Errorf("%s came back with other roots", name)
		}
	}
}

func replicasMakeOneRoot(t *testing.T, h *harness.Harness) {
	h.Scale(harness.Webhook, 0)
	// The other Secrets stay, so that pools outside this test keep working.
	h.Delete(systemSecret(caSecret))
	h.Delete(systemSecret(webhookSecret))
	oldRoots := readSystemSecret(h, principal.PoolctlSecret)["ca.crt"]

	// No parallel test can show simmer check an outage.
	report := runCheck(t, h, "--omit=permissions")
	report.names("certificates", "failed", "secret/"+caSecret, "is missing")
	report.names("components", "failed", "deployment/simmer-webhook", "is scaled to 0")
	report.names("validation", "failed", "namespace/"+h.Namespace, "failed calling webhook")
	report.names("injection", "failed", "", "failed calling webhook")

	// A second Scale would pass through 0 again on its way back.
	webhook := harness.Webhook.Deployment()
	h.Update(webhook, func() { webhook.Spec.Replicas = new(int32(3)) })
	h.AwaitRollout(webhook)

	added, kept := bytes.CutPrefix(readSystemSecret(h, caSecret)["ca.crt"], oldRoots)
	if roots, err := certutil.ParseCertsPEM(added); !kept || len(roots) != 1 {
		t.Fatalf("old roots kept: %t; %d added, want 1; error: %v", kept, len(roots), err)
	}
	h.Must(replicasServe(h, readSystemSecret(h, webhookSecret)[corev1.TLSCertKey], added))
	pool := h.NewPool("dry-run", harness.Python, 0)
	h.Eventually("pods are admitted", func() error { return tryInjection(h, pool) })
}
