package connlimit

import (
	"net"
	"slices"
	"testing"
)

type fakeConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.from), Port: 1} }

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

type fakeListener struct {
	net.Listener
	conns []*fakeConn
}

func (l *fakeListener) Accept() (net.Conn, error) { return l.conns[len(l.conns)-1], nil }

func TestHostWithTheMostConnectionsLosesItsOldest(t *testing.T) {
	const quiet, greedy, late = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	inner := &fakeListener{}
	limited := Listener(inner, 4)
	connect := func(from string, wantOpen ...int) net.Conn {
		t.Helper()
		inner.conns = append(inner.conns, &fakeConn{from: from})
		accepted, err := limited.Accept()
		var open []int
		for i, c := range inner.conns {
			if !c.closed {
				open = append(open, i)
			}
		}
		if err != nil || !slices.Equal(open, wantOpen) {
			t.Fatalf("got the error %v and the open connections %v, want %v", err, open, wantOpen)
		}
		return accepted
	}
	connect(quiet, 0)
	connect(greedy, 0, 1)
	connect(greedy, 0, 1, 2)
	connect(greedy, 0, 1, 2, 3)
	connect(greedy, 0, 2, 3, 4)
	last := connect(late, 0, 3, 4, 5)

	// Closing makes room for one, however often it is done.
	last.Close()
	last.Close()
	connect(greedy, 0, 3, 4, 6)
	connect(greedy, 0, 4, 6, 7)
}
