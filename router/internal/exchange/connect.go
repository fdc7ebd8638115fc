package exchange

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/hedge"
)

const (
	connectTimeout = 2 * time.Second
	maxUpdateBytes = 64 << 20
)

// A connection leads to a replica that has answered, and has its first stream.
type connection[S any] struct {
	*grpc.ClientConn
	stream S
}

// connect reaches whichever replica of poolctl the Service picks, and opens a stream there.
func connect[S any](ctx context.Context, c *Client, open func(*grpc.ClientConn) (S, error)) (*connection[S], error) {
	return hedge.Dial(ctx, connectTimeout, func(attempt context.Context) (*connection[S], error) {
		conn, err := grpc.NewClient("passthrough:///"+c.Address,
			grpc.WithTransportCredentials(credentials.NewTLS(c.TLS)),
			grpc.WithNoProxy(),
			grpc.WithStaticStreamWindowSize(rpc.SlotsWindow),
			grpc.WithStaticConnWindowSize(rpc.SlotsWindow),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxUpdateBytes)),
		)
		if err != nil {
			return nil, err
		}
		// The stream outlasts the attempt, so only closing the connection can end a slow one.
		keep := context.AfterFunc(attempt, func() { conn.Close() })
		stream, err := open(conn)
		if !keep() {
			return nil, attempt.Err()
		}
		if err != nil {
			conn.Close()
			return nil, err
		}
		return &connection[S]{conn, stream}, nil
	})
}
