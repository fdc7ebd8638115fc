package server

import (
	"context"
	"net"
	"net/http"
)

// maxIdleConnections may be open beside those of authorized requests, at up to 64 KiB each.
// Anyone can open one, so one too many closes the oldest: to refuse it would let a caller
// lock the others out.
const maxIdleConnections = 2048 // +limit=store-idle-connections

// allCallers is the one group of idle connections, so that age alone decides which is closed.
const allCallers = ""

type connectionKey struct{}

// trackConnections counts a server's connections as idle until they close.
func (s *server) trackConnections(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		s.idle.Add(allCallers, conn)
		return context.WithValue(ctx, connectionKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			s.idle.Remove(allCallers, conn)
		}
	}
}

func connectionOf(r *http.Request) net.Conn {
	return r.Context().Value(connectionKey{}).(net.Conn)
}
