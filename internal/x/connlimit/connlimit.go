// Package connlimit bounds the connections of a port that anyone may reach.
package connlimit

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
)

// A Set holds a limited number of connections, each in a group. To make room for another,
// it closes the oldest of the largest group. It is safe for concurrent use.
type Set struct {
	limit int

	mu     sync.Mutex
	size   int
	groups map[string][]net.Conn // oldest first
}

// NewSet returns an empty set, whose limit must be above zero.
func NewSet(limit int) *Set { return &Set{limit: limit, groups: map[string][]net.Conn{}} }

// Add counts a connection that is not in the set.
func (s *Set) Add(group string, conn net.Conn) {
	s.mu.Lock()
	var evicted net.Conn
	if s.size >= s.limit {
		evicted = s.evict(group)
	}
	s.groups[group] = append(s.groups[group], conn)
	s.size++
	s.mu.Unlock()

	if secure, ok := evicted.(*tls.Conn); ok {
		evicted = secure.NetConn() // Closing TLS would wait for the client to read.
	}
	if evicted != nil {
		_ = evicted.Close() // Its reader gets the error.
	}
}

// evict removes and returns the oldest connection of the largest group. In a tie, that is the one given.
func (s *Set) evict(group string) net.Conn {
	for other, conns := range s.groups {
		if len(conns) > len(s.groups[group]) {
			group = other
		}
	}
	oldest := s.groups[group][0]
	s.removeAt(group, 0)
	return oldest
}

// Remove stops counting a connection, if it is in the set, and leaves it open.
func (s *Set) Remove(group string, conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.groups[group], conn); i >= 0 {
		s.removeAt(group, i)
	}
}

func (s *Set) removeAt(group string, i int) {
	s.size--
	s.groups[group] = slices.Delete(s.groups[group], i, i+1)
	if len(s.groups[group]) == 0 {
		delete(s.groups, group)
	}
}

// Listener keeps at most limit connections open. To accept another, it closes the
// oldest of the host that has the most. If it stopped accepting, as netutil.LimitListener
// does, one host's idle connections would lock out all other hosts.
func Listener(inner net.Listener, limit int) net.Listener { return listener{inner, NewSet(limit)} }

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
	open *Set
}

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	accepted := &conn{Conn: inner, open: l.open, host: Host(inner.RemoteAddr().String())}
	l.open.Add(accepted.host, inner)
	return accepted, nil
}

type conn struct {
	net.Conn
	open *Set
	host string
}

func (c *conn) Close() error {
	c.open.Remove(c.host, c.Conn)
	return c.Conn.Close()
}
