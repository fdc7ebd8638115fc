package harness

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"

	"simmer.dev/simmer/internal/testutil/certtest"
)

// Serve offers a handler to pods until the test ends, and returns its URL.
func (h *Harness) Serve(handler http.Handler) string {
	h.t.Helper()
	server := h.newServer(handler)
	server.Start()
	return server.URL
}

// ServeTLS is Serve with a certificate from a private authority, which it returns in PEM.
func (h *Harness) ServeTLS(handler http.Handler) (url, authority string) {
	h.t.Helper()
	server, ca := h.newServer(handler), certtest.NewAuthority()
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*ca.Issue(h.NodeAddress())}}
	server.StartTLS()
	return server.URL, string(ca.PEM)
}

func (h *Harness) newServer(handler http.Handler) *httptest.Server {
	h.t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(h.NodeAddress(), "0"))
	h.Must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	h.t.Cleanup(server.Close)
	return server
}
