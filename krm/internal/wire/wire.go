// Package wire holds what the runner and the wrapper agree on, and the gRPC
// server that both are. The wrapper is in every function's pod, so this package
// must not import client-go.
package wire

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

// WrapperPort is where the wrapper listens in a function's pod.
const WrapperPort = 9446

// The wrapper's settings beyond Porch's. They are variables because a template
// may start Porch's own wrapper, which would refuse an unknown flag.
const (
	// EnvFunction names the function that the pod runs.
	EnvFunction = "SIMMER_KRM_FUNCTION"
	// EnvTimeout is how long one run may take.
	EnvTimeout = "SIMMER_KRM_TIMEOUT"
)

// KeyFunction is the metadata in which the runner says which function it
// expects, since the address of a pod that has gone passes to another.
const KeyFunction = "simmer-function"

// windowBytes fixes flow control, which gRPC would otherwise tune with a ping for each message.
const windowBytes = 1 << 20

// streamWorkers keep their grown stacks between calls. Calls beyond them get goroutines as usual.
const streamWorkers = 2

// NewServer returns a server of the evaluator and of gRPC health.
func NewServer(service evaluator.FunctionEvaluatorServer, maxMessageBytes int) *grpc.Server {
	server := newServer(maxMessageBytes, grpc.StaticStreamWindowSize(windowBytes))
	evaluator.RegisterFunctionEvaluatorServer(server, service)
	return server
}

func newServer(maxMessageBytes int, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxSendMsgSize(maxMessageBytes),
		grpc.StaticConnWindowSize(windowBytes), grpc.NumStreamWorkers(streamWorkers))...)
	grpc_health_v1.RegisterHealthServer(server, health{})
	return server
}

// Serve serves until ctx ends. Calls under way then have at most drain to finish.
func Serve(ctx context.Context, server *grpc.Server, listener net.Listener, drain time.Duration) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(drain, server.Stop).Stop()
	server.GracefulStop()
	return nil
}

// health answers as Porch does: whatever listens is serving, under any name.
type health struct {
	grpc_health_v1.UnimplementedHealthServer
}

func (health) Check(context.Context, *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

func (health) Watch(_ *grpc_health_v1.HealthCheckRequest, stream grpc_health_v1.Health_WatchServer) error {
	return stream.Send(&grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING})
}
