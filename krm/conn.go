package krm

import (
	"context"
	"net"
	"strconv"

	"google.golang.org/grpc"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/krm/internal/pool"
	"simmer.dev/simmer/krm/internal/wire"
)

// A wrapperConn implements pool.Conn.
type wrapperConn struct {
	*grpc.ClientConn
	client wire.LimitedClient
}

func connect(client wire.LimitedClient, ip string, maxMessageBytes int) (pool.Conn, error) {
	conn, err := wire.Dial(net.JoinHostPort(ip, strconv.Itoa(wire.WrapperPort)), grpc.MaxCallRecvMsgSize(maxMessageBytes))
	return wrapperConn{conn, client}, err
}

func (c wrapperConn) AwaitServing(ctx context.Context) error {
	return wire.AwaitServing(ctx, c.ClientConn, "")
}

func (c wrapperConn) Evaluate(ctx context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	return c.client.Evaluate(ctx, c.ClientConn, request)
}
