//go:build e2e && soak

package e2e

import (
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

// TestSoakCertificatesRotateByTheClock waits for the rotations that TestSoakCertificateModes brings on.
func TestSoakCertificatesRotateByTheClock(t *testing.T) {
	for _, mode := range []struct {
		name     string
		settings []string
		// issue makes a new serving certificate, under a new root.
		issue func(*harness.Harness)
	}{
		{"self-managed", nil, func(*harness.Harness) {}},
		{"cert-manager", []string{"mode=cert-manager"}, renewCertificate},
		{"secret", []string{"mode=secret", "secretName=" + servingSecret}, func(h *harness.Harness) { supplyCertificate(h, newCA(h)) }},
	} {
		t.Run(mode.name, func(t *testing.T) {
			h := harness.New(t)
			release := keepRelease(t, h)
			r := startRotation(t, h)
			release.set(h, append(mode.settings, "lifetime=30s")...)
			mode.issue(h)
			h.AwaitRollout(harness.Webhook.Deployment())

			mode.issue(h)
			if mode.settings != nil {
				r.awaitServing(h, servingSecret)
			}
			h.Eventually("a root that the pods were not born with signs everything", func() error { return r.leftInjectedRoots(h) })
			r.finish(t, h)

			release.set(h)
			h.AwaitRollout(harness.Webhook.Deployment())
			r.awaitAdmissions(h)
		})
	}
}
