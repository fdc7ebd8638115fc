package server

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// maxIdleConnections may be open beside those of authorized requests, at up to 64 KiB each.
const maxIdleConnections = 2048 // +limit=store-idle-connections

// idleConnections are those that serve no authorized request. Anyone can open one, so
// one too many closes the oldest: to refuse it would let a caller lock the others out.
type idleConnections struct {
	limit int

	mu     sync.Mutex
	byAge  list.List
	byConn map[net.Conn]*list.Element
}

type connectionKey struct{}

func newIdleConnections(limit int) *idleConnections {
	return &idleConnections{limit: limit, byConn: map[net.Conn]*list.Element{}}
}

// track has a server report its connections.
func (c *idleConnections) track(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		c.add(conn)
		return context.WithValue(ctx, connectionKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			c.remove(conn)
		}
	}
}

func connectionOf(r *http.Request) net.Conn {
	return r.Context().Value(connectionKey{}).(net.Conn)
}

func (c *idleConnections) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byConn[conn] = c.byAge.PushBack(conn)
	if c.byAge.Len() <= c.limit {
		return
	}
	oldest := c.byAge.Remove(c.byAge.Front()).(net.Conn)
	delete(c.byConn, oldest)
	if secure, ok := oldest.(*tls.Conn); ok {
		oldest = secure.NetConn() // Closing TLS would wait for the client to read.
	}
	_ = oldest.Close()
}

func (c *idleConnections) remove(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.byConn[conn]; ok {
		c.byAge.Remove(element)
		delete(c.byConn, conn)
	}
}
