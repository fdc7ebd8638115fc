package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"simmer.dev/simmer/internal/rpc/principal"
)

func (c *cluster) identity(secret string) *Identity {
	c.t.Helper()
	identity, err := Watch(c.t.Context(), c.Clientset, testNamespace, secret)
	c.must(err)
	synctest.Wait()
	return identity
}

// handshake returns the errors of both sides.
func handshake(client, server *tls.Config) error {
	near, far := net.Pipe()
	// A pipe has no buffer, so an alert may find nobody reading.
	deadline := time.Now().Add(time.Second)
	shake := func(raw net.Conn, conn *tls.Conn) error {
		defer raw.Close()
		return errors.Join(raw.SetDeadline(deadline), conn.Handshake())
	}
	served := make(chan error)
	go func() { served <- shake(far, tls.Server(far, server)) }()
	conn := tls.Client(near, client)
	err := errors.Join(near.SetDeadline(deadline), conn.Handshake())
	if err == nil {
		_, _ = io.Copy(io.Discard, conn) // the server's verdict comes through served
	}
	near.Close()
	return errors.Join(err, <-served)
}

func TestMutualTLSAdmitsOnlyTheNamedPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.settle(c.replica(Config{}))
		// It trusts Simmer's CA, but its own certificate is from another.
		foreign := func(name string) *Identity {
			data := c.foreignSecret(name)
			data[keyRoots] = c.data(caSecret)[keyRoots]
			c.put(name, data)
			return c.identity(name)
		}
		poolctl, router := c.identity(principal.PoolctlSecret), c.identity(principal.RouterSecret)
		dial := func(id *Identity) *tls.Config { return id.ClientConfig(principal.Poolctl) }
		serve := func(id *Identity) *tls.Config { return id.ServerConfig(principal.Router) }
		anonymous := dial(router)
		anonymous.GetClientCertificate = nil

		c.must(handshake(dial(router), serve(poolctl)))
		for name, tc := range map[string]struct {
			client, server *tls.Config
			want           string
		}{
			"wrong client":   {dial(poolctl), serve(poolctl), "the peer is not " + principal.Router},
			"wrong server":   {dial(router), serve(router), "the peer is not " + principal.Poolctl},
			"foreign client": {dial(foreign(principal.Router)), serve(poolctl), "unknown authority"},
			"foreign server": {dial(router), serve(foreign(principal.Poolctl)), "unknown authority"},
			"no certificate": {anonymous, serve(poolctl), "didn't provide a certificate"},
		} {
			if err := handshake(tc.client, tc.server); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s: got error %v, want one with %q", name, err, tc.want)
			}
		}
	})
}

func TestIdentityFollowsRotationAndOutlivesItsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		m := c.replica(Config{Lifetime: time.Minute})
		c.settle(m)
		poolctl, router := c.identity(principal.PoolctlSecret), c.identity(principal.RouterSecret)
		client, server := router.ClientConfig(principal.Poolctl), poolctl.ServerConfig(principal.Router)
		first, changed := poolctl.Roots()

		for range 20 {
			time.Sleep(10 * time.Second)
			c.clock.SetTime(time.Now())
			c.must(m.sync(t.Context()))
			synctest.Wait()
			c.must(handshake(client, server))
			roots, _ := poolctl.Roots()
			select {
			case <-changed:
				if bytes.Equal(roots, first) {
					t.Fatal("a change was announced, but the roots are the same")
				}
			default:
				if !bytes.Equal(roots, first) {
					t.Fatal("the roots changed unannounced")
				}
			}
		}
		if roots, _ := poolctl.Roots(); bytes.Contains(roots, first) {
			t.Error("the first root is still trusted")
		}

		c.put(principal.PoolctlSecret, map[string][]byte{"tls.crt": []byte("junk")})
		c.remove(principal.RouterSecret)
		synctest.Wait()
		c.must(handshake(client, server))
	})
}

func TestWatchWaitsForItsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := Watch(ctx, c.Clientset, testNamespace, principal.RouterSecret); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got error %v with no Secret, want the deadline", err)
		}

		time.AfterFunc(time.Minute, func() { c.put(principal.RouterSecret, c.foreignSecret(principal.Router)) })
		c.must(c.identity(principal.RouterSecret).Certificate().Leaf.VerifyHostname(principal.Router))
	})
}
