// Package knock finds out whether a server runs, whatever its protocol, and sends it no request.
// That a connection is accepted shows too little, since the kernel of a frozen node does that.
package knock

import (
	"context"
	"io"
	"net"
)

// At returns nil once the server at address has closed a connection that ended before its first byte.
func At(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.(*net.TCPConn).CloseWrite()
	if _, err := io.CopyN(io.Discard, conn, 1); err != nil {
		return ctx.Err() // A reset is an answer too.
	}
	return nil
}
