package guard

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
	"simmer.dev/simmer/internal/testutil/certtest"
)

// A provider is an issuer on a network in memory, where it is the only host allowed.
type provider struct {
	conns     chan net.Conn
	authority certtest.Authority
	fetches   atomic.Int32
	// paths holds a body, or a status or an address to redirect to.
	paths sync.Map
}

const discovery = "/.well-known/openid-configuration"

func (p *provider) Accept() (net.Conn, error) {
	if conn, ok := <-p.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (*provider) Close() error { return nil }

func (*provider) Addr() net.Addr { return &net.TCPAddr{} }

type redirect string

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/keys" {
		p.fetches.Add(1)
	}
	switch answer, _ := p.paths.Load(r.URL.Path); answer := answer.(type) {
	case string:
		w.Write([]byte(answer))
	case redirect:
		http.Redirect(w, r, string(answer), http.StatusFound)
	default:
		http.NotFound(w, r)
	}
}

func (p *provider) dial(_ context.Context, namespace, address string) (net.Conn, error) {
	if namespace != "team" || address != "login.example:443" {
		return nil, egress.ErrRefused
	}
	near, far := net.Pipe()
	p.conns <- far
	return near, nil
}

// withProvider runs test on a fake clock, before the route has its Secret.
func withProvider(t *testing.T, test func(*fixture, *provider)) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{conns: make(chan net.Conn), authority: certtest.NewAuthority()}
		p.paths.Store(discovery, fmt.Sprintf(`{"issuer": %q, "jwks_uri": "%[1]s/keys"}`, issuerURL))
		server := &http.Server{Handler: p, ReadTimeout: time.Second, WriteTimeout: time.Second, ErrorLog: log.New(io.Discard, "", 0)}
		go func() {
			_ = server.Serve(tls.NewListener(p, &tls.Config{Certificates: []tls.Certificate{*p.authority.Issue("login.example")}}))
		}()
		f := open(t, Config{Dial: p.dial}, jwtAuth)
		synctest.Wait() // Or the first look at the Secret could add a fetch.
		test(f, p)
		f.Close()
		time.Sleep(time.Minute) // Connections end.
		close(p.conns)
	})
}

func TestKeysAreDiscoveredAndFollowRotation(t *testing.T) {
	withProvider(t, func(f *fixture, p *provider) {
		old, next := newKey("old"), newKey("next")
		p.paths.Store("/keys", "\ufeff"+jwks(old))
		f.setSecret(routeauth.EntryCA, string(p.authority.PEM))
		synctest.Wait()
		f.admits(signedBy(old), "ann")

		p.paths.Store("/keys", jwks(old, next))
		before := p.fetches.Load()
		for range 3 {
			f.denies(signedBy(next), api.ReasonUnauthorized, "not signed")
		}
		time.Sleep(refreshGap)
		f.admits(signedBy(next), "ann")
		if got := p.fetches.Load() - before; got != 1 {
			t.Errorf("unknown keys caused %d fetches, want 1", got)
		}

		p.paths.Store("/keys", jwks(next))
		time.Sleep(refreshPeriod + fetchTimeout)
		f.denies(signedBy(old), api.ReasonUnauthorized, "not signed")

		f.set.Set(f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_MISSING, ""))
		f.denies(signedBy(next), api.ReasonAuthUnavailable, "")
	})
}

func TestTokenWaitsForARoutesSecretAndThenItsKeys(t *testing.T) {
	withProvider(t, func(f *fixture, p *provider) {
		key := newKey("a")
		p.paths.Store("/keys", jwks(key))
		time.AfterFunc(secretSyncTimeout/2, func() { f.setSecret(routeauth.EntryCA, string(p.authority.PEM)) })
		f.admits(signedBy(key), "ann")
	})
}

func TestCallerLooksAgainAfterAnothersFetch(t *testing.T) {
	withProvider(t, func(f *fixture, p *provider) {
		p.paths.Store("/keys", jwks(newKey("a")))
		issuer, read := f.auth.(jwtAuthenticator).issuer, time.Now()
		f.setSecret(routeauth.EntryCA, string(p.authority.PEM))
		time.Sleep(refreshGap / 2)
		if !issuer.refresh(t.Context(), read) || issuer.refresh(t.Context(), time.Now()) || p.fetches.Load() != 1 {
			t.Errorf("want one fetch, which is news only to a caller from before it; got %d", p.fetches.Load())
		}
	})
}

func TestKeysOutlastAnOutageForAStatedTime(t *testing.T) {
	withProvider(t, func(f *fixture, p *provider) {
		key := newKey("a")
		p.paths.Store("/keys", jwks(key))
		f.setSecret(routeauth.EntryCA, string(p.authority.PEM))
		synctest.Wait()
		p.paths.Delete("/keys")
		time.Sleep(keyLifetime - time.Minute)
		f.admits(signedBy(key), "ann")
		time.Sleep(2 * time.Minute)
		f.denies(signedBy(key), api.ReasonAuthUnavailable, "")
		f.hasProblem(api.ReasonIssuerUnavailable, "cannot fetch")
	})
}

func TestIssuersErrorIsNamedAndClears(t *testing.T) {
	for message, fault := range map[string]struct {
		path   string
		answer any
	}{
		"status 404":          {"/keys", nil},
		"is not a JWK Set":    {"/keys", "<html>"},
		"exceeds the limit":   {"/keys", strings.Repeat(" ", maxDocumentBytes+1)},
		"redirects more than": {"/keys", redirect("/keys")},
		"from https to http":  {"/keys", redirect("http://login.example/keys")},
		"neither public nor":  {"/keys", redirect("https://private.example/keys")},
		"must be exactly":     {discovery, `{"issuer": "https://other.example", "jwks_uri": "https://login.example/keys"}`},
		"is not https":        {discovery, `{"issuer": "https://login.example", "jwks_uri": "http://login.example/keys"}`},
		"gives no jwks_uri":   {discovery, `{}`},
	} {
		withProvider(t, func(f *fixture, p *provider) {
			key := newKey("a")
			p.paths.Store("/keys", jwks(key))
			good, _ := p.paths.Swap(fault.path, fault.answer)
			f.setSecret(routeauth.EntryCA, string(p.authority.PEM))
			time.Sleep(time.Minute)
			f.denies(signedBy(key), api.ReasonAuthUnavailable, "")
			f.hasProblem(api.ReasonIssuerUnavailable, message)

			p.paths.Store(fault.path, good)
			time.Sleep(time.Minute)
			if problem := f.Problem(); problem != nil {
				t.Errorf("after %q was mended: %+v", message, problem)
			}
		})
	}
}

func TestIssuerWithAnUnknownAuthorityIsNotTrusted(t *testing.T) {
	withProvider(t, func(f *fixture, p *provider) {
		key := newKey("a")
		p.paths.Store("/keys", jwks(key))
		f.setSecret(routeauth.EntryCA, string(certtest.NewAuthority().PEM))
		time.Sleep(time.Minute)
		f.denies(signedBy(key), api.ReasonAuthUnavailable, "")
		f.hasProblem(api.ReasonIssuerUnavailable, "not trusted")
	})
}
