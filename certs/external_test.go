package certs

import (
	"bytes"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/internal/rpc/principal"
)

func TestExternalCertificateIsServedAndRotatesWithOverlap(t *testing.T) {
	c := newCluster(t)
	own, m := c.replica(Config{}), c.replica(Config{ServingSecret: "mine"})
	c.settle(own)
	first := c.foreignSecret(testHost)
	c.put("mine", first)
	c.settle(m, own)
	c.must(c.admits(own))
	c.must(c.admits(m))
	if bytes.Contains(m.Roots(), first[keyRoots]) || bytes.Contains(c.data(principal.PoolctlSecret)[keyRoots], first[keyRoots]) {
		t.Error("the external CA is trusted inside Simmer")
	}
	c.writes()
	c.settle(m, own)
	if c.writes() > 0 {
		t.Error("replicas with different certificates fight")
	}

	old, err := m.ServingCertificate()
	c.must(err)
	second := c.foreignSecret(testHost)
	delete(second, keyRoots)
	c.put("mine", second)
	c.must(m.sync(t.Context()))
	if serving, _ := m.ServingCertificate(); !serving.Leaf.Equal(old.Leaf) {
		t.Error("the new certificate is served before the caBundle has settled")
	}
	c.must(c.admits(m))
	c.settle(m)
	c.must(c.admits(m))
	if serving, _ := m.ServingCertificate(); !bytes.Equal(encodeCertificates(serving.Leaf), second[corev1.TLSCertKey]) {
		t.Error("the new certificate is not served")
	}

	c.clock.Step(2 * externalRootGrace)
	c.settle(m)
	c.must(c.admits(m))
	if c.trusts(old) == nil {
		t.Error("the old external root is still trusted")
	}
}

func TestBadExternalSecretIsReportedAndNotServed(t *testing.T) {
	c := newCluster(t)
	m := c.replica(Config{ServingSecret: "mine"})
	expect := func(want string) {
		t.Helper()
		if err := m.sync(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	expect("there is no Secret system/mine yet; you or cert-manager must create it with a certificate for " + testHost)
	c.credential(principal.RouterSecret)

	c.put("mine", c.foreignSecret(testHost))
	c.settle(m)
	c.put("mine", c.foreignSecret("other.example"))
	expect("need a current certificate for " + testHost)
	c.put("mine", nil)
	expect("read tls.crt")
	c.must(c.admits(m))
}
