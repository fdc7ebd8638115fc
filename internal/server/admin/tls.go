package admin

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// handshakeRecord is the first byte of a TLS connection, and of no HTTP method.
const handshakeRecord = 0x16

// An optionalTLSListener serves TLS and plain text on one port. Probes must work
// before there is a certificate, and a scraper's token must not travel in the clear.
type optionalTLSListener struct {
	net.Listener
	config *tls.Config
}

func (l optionalTLSListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// Not at once, since a silent client would hold up Accept.
	return &optionalTLSConn{Conn: conn, stream: sync.OnceValue(func() net.Conn {
		buffered := bufferedConn{conn, bufio.NewReaderSize(conn, 1)}
		first, err := buffered.reader.Peek(1)
		if err == nil && first[0] == handshakeRecord {
			return tls.Server(buffered, l.config)
		}
		return buffered // After an error, the next read fails too.
	})}, nil
}

type optionalTLSConn struct {
	net.Conn
	stream func() net.Conn
}

func (c *optionalTLSConn) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c *optionalTLSConn) Write(p []byte) (int, error) { return c.stream().Write(p) }

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// requireTLS refuses even a good token in the clear, so that no scraper is left set up that way.
func requireTLS(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(*optionalTLSConn)
		if _, encrypted := conn.stream().(*tls.Conn); !encrypted {
			http.Error(w, "metrics need a bearer token, and so https; use that scheme on this port", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
