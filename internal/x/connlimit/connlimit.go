// Package connlimit bounds the connections of a port that anyone may reach.
package connlimit

import (
	"net"
	"slices"
	"sync"
)

// Listener keeps at most limit connections open. To accept another, it closes the
// oldest of the host that has the most. If it stopped accepting, as netutil.LimitListener
// does, one host's idle connections would lock out all other hosts.
func Listener(inner net.Listener, limit int) net.Listener {
	return &listener{Listener: inner, limit: limit, byHost: map[string][]*conn{}}
}

// Host returns the host of an address such as http.Request.RemoteAddr.
func Host(address string) string {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return address
	}
	return host
}

type listener struct {
	net.Listener
	limit int

	mu     sync.Mutex
	open   int
	byHost map[string][]*conn // oldest first
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	accepted := &conn{Conn: inner, listener: l, host: Host(inner.RemoteAddr().String())}
	excess := l.add(accepted)
	if excess != nil {
		_ = excess.Close() // Its reader gets the error.
	}
	return accepted, nil
}

// add counts a connection, and returns the one that must go for it, if any.
func (l *listener) add(c *conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	var most []*conn
	if l.open >= l.limit {
		most = l.byHost[c.host] // In a tie, a host displaces its own.
		for _, conns := range l.byHost {
			if len(conns) > len(most) {
				most = conns
			}
		}
	}
	l.byHost[c.host] = append(l.byHost[c.host], c)
	l.open++
	if len(most) == 0 {
		return nil
	}
	return most[0]
}

func (l *listener) remove(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conns := l.byHost[c.host]
	i := slices.Index(conns, c)
	if i < 0 {
		return
	}
	l.open--
	l.byHost[c.host] = slices.Delete(conns, i, i+1)
	if len(conns) == 1 {
		delete(l.byHost, c.host)
	}
}

type conn struct {
	net.Conn
	listener *listener
	host     string
}

func (c *conn) Close() error {
	c.listener.remove(c)
	return c.Conn.Close()
}
