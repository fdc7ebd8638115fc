// Package relay passes TCP connections on to a Service, for an API server that can reach nodes but not pods.
// TLS ends at the Service's pods, which check each request as they do without it.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/x/connlimit"
	"simmer.dev/simmer/internal/x/pause"
)

const (
	maxConnections = 256 // +limit=relay-connections
	dialTimeout    = 10 * time.Second
	acceptPause    = 100 * time.Millisecond
)

// Serve relays what reaches listener to address until ctx ends. Open connections then have drain to finish.
func Serve(ctx context.Context, listener net.Listener, address string, drain time.Duration) {
	listener = connlimit.Listener(listener, maxConnections)
	context.AfterFunc(ctx, func() { listener.Close() })
	lifetime, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var open sync.WaitGroup
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			pause.For(ctx, acceptPause) // A shortage of file descriptors passes.
			continue
		}
		open.Go(func() { relay(lifetime, conn, address) })
	}
	defer time.AfterFunc(drain, cut).Stop()
	open.Wait()
}

// relay returns when the server has said all that it will. It is the server that times an idle client out.
func relay(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot relay a connection")
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { client.Close(); server.Close() })()
	// Each end learns of an error from the closing of its connection.
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}
