// Package nodetest puts a test's server on a node that can freeze.
package nodetest

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// A Node passes connections on to a server.
type Node struct {
	// Address is on the server's host, and is to be dialled in its place.
	Address string

	// era counts freezes and replacements. It is odd while the node is frozen.
	era atomic.Int32
}

// Before returns a Node that lasts as long as the test, for the server at a host and port.
func Before(t testing.TB, server string) *Node {
	t.Helper()
	host, _, err := net.SplitHostPort(server)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	n := &Node{Address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(t, client, server)
		}
	}()
	return n
}

// Freeze passes nothing more on, though connections are still accepted and their data acknowledged.
func (n *Node) Freeze() { n.era.Add(1) }

// Replace has the connections that come after a Freeze work, as when a Service has moved on. Earlier ones stay frozen.
func (n *Node) Replace() { n.era.Add(1) }

func (n *Node) relay(t testing.TB, client net.Conn, address string) {
	defer client.Close()
	era := n.era.Load()
	frozen := func() bool { return era%2 == 1 || n.era.Load() != era }
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(unlessFrozen{to, frozen}, from) // The ends see any error for themselves.
		if !frozen() {
			ended <- struct{}{}
		}
	}
	go pass(server, client)
	go pass(client, server)
	select {
	case <-ended:
	case <-t.Context().Done():
	}
}

type unlessFrozen struct {
	to     io.Writer
	frozen func() bool
}

func (w unlessFrozen) Write(p []byte) (int, error) {
	if w.frozen() {
		return len(p), nil
	}
	return w.to.Write(p)
}
