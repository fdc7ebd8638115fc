//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/testutil/certtest"
	"simmer.dev/simmer/test/internal/harness"
)

// addNodeAddress gives the node one more address until the test ends.
func addNodeAddress(t *testing.T, h *harness.Harness, ip string) {
	h.Run("ip", "address", "replace", ip+"/32", "dev", "lo")
	t.Cleanup(func() { h.Run("ip", "address", "delete", ip+"/32", "dev", "lo") })
}

// testNodePort is part of TestGuardedRoutes, whose function it calls.
func testNodePort(g guardedRoutes) {
	g.route("node", api.ReasonReady, v1alpha1.RouteSpec{})
	got, err := harness.Endpoint(g.NodeAddress()+":30080").Do(g.Context(), g.request("node", "")) // the dev cluster's port
	g.Must(err)
	echo(g.t, got)
}

// testForwardedHeaders is part of TestGuardedRoutes, whose function it calls.
func testForwardedHeaders(g guardedRoutes) {
	const proxy, stranger = "198.51.100.1", "198.51.100.2" // The dev cluster's values trust the first.
	g.route("forwarded", api.ReasonReady, v1alpha1.RouteSpec{})
	for source, want := range map[string]string{
		proxy:    "203.0.113.7 | 192.0.2.1, 203.0.113.7, " + proxy + " | https",
		stranger: stranger + " | " + stranger + " | ",
	} {
		addNodeAddress(g.t, g.Harness, source)
		// Straight to a router, since the Service would replace the source.
		request, err := http.NewRequestWithContext(g.Context(), http.MethodGet, g.Routers()[0].URL(g.Path("forwarded")), nil)
		g.Must(err)
		request.Header = http.Header{"X-Forwarded-For": {"192.0.2.1, 203.0.113.7"}, "X-Forwarded-Proto": {"https"}, "X-Real-Ip": {"192.0.2.1"}}
		dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
		caller := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}, Timeout: harness.Patience}
		response, err := caller.Do(request)
		g.Must(err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		g.Must(err)
		seen := echo(g.t, harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}).Headers
		if got := seen["x-real-ip"] + " | " + seen["x-forwarded-for"] + " | " + seen["x-forwarded-proto"]; got != want {
			g.t.Errorf("from %s the function sees %q, want %q", source, got, want)
		}
	}
}

// testTLSAndHTTP2 is part of TestGuardedRoutes, whose function it calls.
func testTLSAndHTTP2(g guardedRoutes) {
	g.route("open", api.ReasonReady, v1alpha1.RouteSpec{})
	call := func(url string, config *tls.Config) (string, error) {
		transport := &http.Transport{TLSClientConfig: config, Protocols: &http.Protocols{}}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		request, err := http.NewRequestWithContext(g.Context(), http.MethodPost, url+g.Path("open"), strings.NewReader(strings.Repeat("x", 1<<20)))
		g.Must(err)
		request.Header.Set(rpc.HeaderFunction, g.Namespace+"/echo")
		response, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return fmt.Sprint(response.Proto, " ", response.StatusCode, " ", string(body)), err
	}
	if got, err := call(g.Service().URL(""), nil); err != nil || !strings.HasPrefix(got, "HTTP/2.0 200") {
		g.t.Errorf("without TLS: got %q, %v", got, err)
	}

	// The dev cluster's values name this Secret.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-router-public"}}
	g.Must(client.IgnoreAlreadyExists(g.Client.Create(g.Context(), secret)))
	defer g.Delete(secret)
	for _, which := range []string{"first", "renewed"} {
		authority := certtest.NewAuthority()
		pair := authority.Issue(g.Host())
		key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		g.Must(err)
		g.Update(secret, func() {
			secret.Data = map[string][]byte{
				corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw}),
				corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
			}
		})
		g.Eventually("the "+which+" certificate is served", func() error {
			got, err := call("https://"+strings.TrimSuffix(string(g.Service()), ":80"), &tls.Config{RootCAs: authority.Roots(), ServerName: g.Host()})
			if err == nil && (!strings.HasPrefix(got, "HTTP/2.0 200") || !strings.Contains(got, `"x-forwarded-proto":"https"`)) {
				g.t.Errorf("over TLS: got %q", got)
			}
			return err
		})
	}

	// The name is right, but Simmer did not issue it.
	stranger := &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{*certtest.NewAuthority().Issue(principal.Triggers)}}
	conn, err := tls.Dial("tcp", string(harness.At(g.Replica(harness.Router), 8443)), stranger)
	g.Must(err)
	defer conn.Close()
	// In TLS 1.3 a client learns of its refusal on the first read.
	g.Must(conn.SetDeadline(time.Now().Add(harness.Patience)))
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "remote error: tls:") {
		g.t.Errorf("a stranger at the delivery port got %v, want its certificate refused", err)
	}
}
