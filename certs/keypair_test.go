package certs

import (
	"crypto/tls"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
)

func TestServedKeyPairFollowsItsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		config := WatchKeyPair(t.Context(), c.Clientset, testNamespace, "public")
		serves := func(want string) {
			t.Helper()
			synctest.Wait()
			pair, err := config.GetCertificate(&tls.ClientHelloInfo{})
			if (err != nil) != (want == "") || err == nil && pair.Leaf.VerifyHostname(want) != nil {
				t.Errorf("want a certificate for %q; the error is %v", want, err)
			}
		}
		serves("")
		for _, name := range []string{"a.example", "b.example"} {
			data := c.foreignSecret(name)
			delete(data, keyRoots) // Public issuers give none.
			c.put("public", data)
			serves(name)
		}
		c.put("public", map[string][]byte{corev1.TLSCertKey: []byte("damaged")})
		serves("b.example")
	})
}
