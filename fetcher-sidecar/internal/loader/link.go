package loader

import (
	"net"

	"simmer.dev/simmer/runtimes/control"
)

// A link is one connection from the loader.
type link struct {
	*control.Conn
	conn net.Conn
	// asker holds the one retire command that awaits its answer. It stays there if
	// its caller gives up, so that a late answer is not taken for the next one's.
	asker chan chan<- bool
	// closed is closed once the loss of the link has been reported.
	closed chan struct{}
}

func newLink(conn net.Conn) *link {
	return &link{Conn: control.NewConn(conn), conn: conn, asker: make(chan chan<- bool, 1), closed: make(chan struct{})}
}
