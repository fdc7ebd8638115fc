//go:build e2e && soak

package e2e

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/test/internal/harness"
)

// TestSoakCertificateModes takes one installation through the three modes. Each step
// starts where the last one ended, so that the webhook rolls only twice.
func TestSoakCertificateModes(t *testing.T) {
	h := harness.New(t)
	release := keepRelease(t, h)
	step := func(t *testing.T, name string, run func(*testing.T, *harness.Harness)) {
		if !t.Run(name, func(t *testing.T) { run(t, h.For(t)) }) {
			t.FailNow()
		}
	}

	step(t, "rotation fails no admission and strands no pod", func(t *testing.T, h *harness.Harness) {
		r := startRotation(t, h)
		step(t, "self-managed", func(_ *testing.T, h *harness.Harness) {
			r.rotateOwnCA(h, func() { r.awaitServing(h, webhookSecret) })
		})
		step(t, "cert-manager, self-signed", func(_ *testing.T, h *harness.Harness) {
			release.set(h, "mode=cert-manager")
			h.AwaitRollout(harness.Webhook.Deployment())
			r.awaitServing(h, servingSecret)
			renewCertificate(h)
			r.awaitServing(h, servingSecret)
		})
		step(t, "cert-manager, the team's issuer", func(t *testing.T, h *harness.Harness) {
			release.apply(h, "mode=cert-manager", "certManager.issuerRef.kind=ClusterIssuer", "certManager.issuerRef.name="+companyIssuer, "certManager.duration=24h")
			if got := awaitCertificate(h, cmapi.ClusterIssuerKind, companyIssuer).Spec.Duration; got == nil || got.Duration != 24*time.Hour {
				t.Errorf("the Certificate asks for %v, want 24h", got)
			}
			runCheck(t, h, "--omit=permissions").names("certificates", "failed", "certificate/simmer-webhook", "ClusterIssuer company-ca has not issued")
			r.rotateExternal(h, func(ca *keyPair) { renewUnder(h, ca) })
			r.rotateOwnCA(h, func() {})
			runCheck(t, h).has("passed", "certificates", "permissions")
		})
		step(t, "secret", func(_ *testing.T, h *harness.Harness) {
			release.apply(h, "mode=secret", "secretName="+servingSecret)
			h.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-cert-manager"}})
			awaitNoRequest(h)
			r.rotateExternal(h, func(ca *keyPair) { supplyCertificate(h, ca) })
			r.rotateOwnCA(h, func() {})
		})
		step(t, "self-managed again, under a new leader", func(t *testing.T, h *harness.Harness) {
			release.set(h)
			r.finish(t, h)
		})
	})
}
