package wire

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// Dial returns a connection that is made when first used, and then kept. It
// retries quickly, since a pod may be Ready a moment before its wrapper listens.
func Dial(address string, options ...grpc.CallOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
		grpc.WithStaticStreamWindowSize(unreadBytes), grpc.WithStaticConnWindowSize(windowBytes), grpc.WithDefaultCallOptions(options...),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}))
}

// AwaitServing returns once the other end says that it serves, or ctx ends.
func AwaitServing(ctx context.Context, conn *grpc.ClientConn, service string) error {
	answer, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: service}, grpc.WaitForReady(true))
	if err == nil && answer.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the status is %s", answer.GetStatus())
	}
	return err
}
