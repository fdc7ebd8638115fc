package certs

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"simmer.dev/simmer/internal/rpc/principal"
)

// run starts replicas in a synctest bubble, and returns once they have settled.
func (c *cluster) run(count int) []*Manager {
	ctx, stop := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	c.t.Cleanup(func() { stop(); running.Wait() })
	replicas := make([]*Manager, count)
	for i := range replicas {
		m := c.replica(Config{})
		m.clock, replicas[i] = clock.RealClock{}, m
		running.Go(func() { m.Run(ctx) })
	}
	time.Sleep(5 * settleTime)
	synctest.Wait()
	c.clock.SetTime(time.Now())
	return replicas
}

func TestReplicasThatStartTogetherShareOneCA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		replicas := c.run(3)
		ca := parseAuthority(c.data(caSecret))
		if len(ca) != 1 {
			t.Fatalf("got %d roots, want 1", len(ca))
		}
		for _, m := range replicas {
			c.must(c.admits(m))
			if !bytes.Equal(m.Roots(), ca.bundle()) {
				t.Error("a replica injects other roots than the stored ones")
			}
		}
		c.writes()
		time.Sleep(10 * time.Minute)
		if n := c.writes(); n > 0 {
			t.Errorf("settled replicas made %d more writes", n)
		}
	})
}

func TestDamageHealsWithoutWaitingForATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		m := c.run(1)[0]
		ca := c.data(caSecret)

		configurations := c.AdmissionregistrationV1().MutatingWebhookConfigurations()
		wiped, err := configurations.Get(t.Context(), webhookConfiguration, metav1.GetOptions{})
		c.must(err)
		wiped.Webhooks[1].ClientConfig.CABundle = nil
		_, err = configurations.Update(t.Context(), wiped, metav1.UpdateOptions{})
		c.must(err)
		synctest.Wait()
		c.must(c.admits(m))

		for _, secret := range m.secretNames() {
			c.remove(secret)
			synctest.Wait()
			c.data(secret)
			c.put(secret, map[string][]byte{corev1.TLSCertKey: []byte("junk"), keyRoots: []byte("junk")})
			synctest.Wait()
		}
		if diff := cmp.Diff(ca, c.data(caSecret)); diff != "" {
			t.Errorf("the CA was not restored as it was:\n%s", diff)
		}
		for secret, name := range map[string]string{
			principal.PoolctlSecret:  principal.Poolctl,
			principal.RouterSecret:   principal.Router,
			principal.StoreSecret:    principal.Store,
			principal.BuilderSecret:  principal.Builder,
			principal.TriggersSecret: principal.Triggers,
			principal.MetricsSecret:  principal.Metrics,
		} {
			c.must(c.verify(c.credential(secret).pair.Leaf, name, ca[keyRoots]))
		}
		c.must(c.admits(m))
	})
}

// rotate runs for a while in small steps. At each it checks that API servers
// trust every replica, and that poolctl is trusted by a fetcher whose roots are
// nearly a whole overlap old. It returns how many roots it saw in all.
func (c *cluster) rotate(lifetime, total time.Duration, replicas ...*Manager) int {
	c.t.Helper()
	const stepsPerLifetime, lag = 30, 8
	history, roots := [][]byte{c.data(principal.PoolctlSecret)[keyRoots]}, map[string]bool{}
	for step := range int(stepsPerLifetime * total / lifetime) {
		c.must(replicas[step%len(replicas)].sync(c.t.Context()))
		for _, m := range replicas {
			c.must(c.admits(m))
		}
		poolctl := c.credential(principal.PoolctlSecret)
		history = append(history, poolctl.rootsPEM)
		if err := c.verify(poolctl.pair.Leaf, principal.Poolctl, history[max(0, len(history)-1-lag)]); err != nil {
			c.t.Fatalf("step %d: a fetcher would refuse poolctl: %v", step, err)
		}
		if len(poolctl.roots) > 4 {
			c.t.Fatalf("step %d: %d roots have piled up", step, len(poolctl.roots))
		}
		for _, root := range poolctl.roots {
			roots[string(root.Raw)] = true
		}
		c.clock.Step(lifetime / stepsPerLifetime)
	}
	return len(roots)
}

func TestRotationNeverBreaksTrust(t *testing.T) {
	for _, lifetime := range []time.Duration{minLifetime, defaultLifetime} {
		t.Run(lifetime.String(), func(t *testing.T) {
			c := newCluster(t)
			a, b := c.replica(Config{Lifetime: lifetime}), c.replica(Config{Lifetime: lifetime})
			c.settle(a, b)
			first := a.Roots()
			if seen := c.rotate(lifetime, 7*lifetime/2, a, b); seen != 4 {
				t.Errorf("saw %d roots in three and a half lifetimes, want 4", seen)
			}
			if bytes.Contains(a.Roots(), first) {
				t.Error("the first root is still trusted")
			}
		})
	}
}

func TestLifetimeCanChangeInARollout(t *testing.T) {
	c := newCluster(t)
	long, short := c.replica(Config{}), c.replica(Config{Lifetime: time.Minute})
	c.settle(long)
	c.clock.Step(24 * time.Hour)
	c.settle(short, long)
	c.rotate(time.Minute, 2*time.Minute, long, short)
	if left := c.credential(principal.RouterSecret).pair.Leaf.NotAfter.Sub(c.clock.Now()); left > time.Minute && left < defaultLifetime-time.Minute {
		t.Errorf("the router's certificate was not renewed: it has %s left", left)
	}
	c.rotate(time.Minute, time.Minute, long)
	if left := c.credential(principal.RouterSecret).pair.Leaf.NotAfter.Sub(c.clock.Now()); left < defaultLifetime-time.Minute {
		t.Errorf("the router's certificate has only %s left", left)
	}
}

func TestShortCertificatesThatAReplicaInheritsAreRenewedInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.must(c.replica(Config{Lifetime: minLifetime}).sync(t.Context()))
		m := c.run(1)[0]
		time.Sleep(minLifetime)
		c.clock.SetTime(time.Now())
		c.must(c.admits(m))
	})
}

func TestOverdueRootStaysUntilReplicasHaveLeftItsCertificate(t *testing.T) {
	c := newCluster(t)
	long, short := c.replica(Config{}), c.replica(Config{Lifetime: minLifetime})
	c.settle(long)
	first := long.Roots()
	c.clock.Step(defaultLifetime)
	c.settle(long)
	// Under the short lifetime, the first root's time is up as soon as its leaves are renewed.
	c.clock.Step(time.Hour)
	for range 3 {
		c.must(short.sync(t.Context()))
		c.must(c.admits(long))
		c.must(long.sync(t.Context()))
	}
	for range 9 {
		c.clock.Step(settleTime)
		c.must(long.sync(t.Context()))
		c.must(short.sync(t.Context()))
		c.must(c.admits(long))
	}
	if bytes.Contains(short.Roots(), first) {
		t.Error("the first root is still trusted")
	}
}

func TestLostCAIsReplacedWithOverlap(t *testing.T) {
	c := newCluster(t)
	c.settle(c.replica(Config{}))
	lost := c.data(caSecret)[keyRoots]
	c.clock.Step(defaultLifetime/3 - time.Minute) // the worst moment: just before a renewal
	c.remove(caSecret)

	m := c.replica(Config{})
	c.settle(m)
	c.rotate(defaultLifetime, 3*defaultLifetime/2, m)
	if bytes.Contains(m.Roots(), lost) {
		t.Error("the lost root is still trusted")
	}
}

func TestPodsStillTrustPoolctlAfterALongOutage(t *testing.T) {
	c := newCluster(t)
	c.settle(c.replica(Config{}))
	injected := c.data(caSecret)[keyRoots]
	c.clock.Step(4 * defaultLifetime)

	m := c.replica(Config{})
	c.settle(m)
	c.must(c.admits(m))
	c.must(c.verify(c.credential(principal.PoolctlSecret).pair.Leaf, principal.Poolctl, injected))
}

func TestNoCertificateIsServedBeforeAPIServersTrustIt(t *testing.T) {
	c := newCluster(t)
	m := c.replica(Config{})
	c.must(m.sync(t.Context()))
	if _, err := m.ServingCertificate(); err == nil {
		t.Error("a certificate is served before the caBundle has settled")
	}

	c.must(c.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(t.Context(), webhookConfiguration, metav1.DeleteOptions{}))
	c.remove(principal.PoolctlSecret)
	c.clock.Step(time.Minute)
	if m.sync(t.Context()) == nil {
		t.Error("a missing webhook configuration went unreported")
	}
	if _, err := m.ServingCertificate(); err == nil || !strings.Contains(err.Error(), "validatingwebhookconfigurations") {
		t.Errorf("got error %v, want one that names what is missing", err)
	}
	c.credential(principal.PoolctlSecret)
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, config := range map[string]Config{
		"no namespace":       {},
		"must be from 30s":   {Namespace: testNamespace, Lifetime: time.Second},
		"give yours another": {Namespace: testNamespace, ServingSecret: webhookSecret},
	} {
		if _, err := NewManager(nil, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
