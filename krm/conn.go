package krm

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/krm/internal/pool"
	"simmer.dev/simmer/krm/internal/wire"
)

// A wrapper's health is checked while a call takes long.
const (
	checkInterval = 2 * time.Second
	checkTimeout  = 10 * time.Second
)

var errSilent = status.Errorf(codes.Unavailable, "it has not answered for %s, as when its node is lost", checkTimeout)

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
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(checkInterval, func() { cancel(c.awaitSilence(ctx)) }).Stop()
	response, err := c.client.Evaluate(ctx, c.ClientConn, request)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return nil, errSilent
	}
	return response, err
}

// awaitSilence returns errSilent once a health check goes unanswered, or nil when ctx ends. It does
// without gRPC's keepalive, for which Porch's wrapper would close the connection.
func (c wrapperConn) awaitSilence(ctx context.Context) error {
	for {
		check, cancel := context.WithTimeout(ctx, checkTimeout)
		// A refusal, as from a wrapper that is finishing its calls, shows that the node is there.
		_, err := grpc_health_v1.NewHealthClient(c.ClientConn).Check(check, &grpc_health_v1.HealthCheckRequest{})
		cancel()
		if ctx.Err() == nil && status.Code(err) == codes.DeadlineExceeded {
			return errSilent
		}
		if !pause.For(ctx, checkInterval) {
			return nil
		}
	}
}
