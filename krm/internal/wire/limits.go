package wire

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

// What callers can make the runner hold before it has seen their requests.
const (
	// MaxConnections is for the listener. Further ones wait to be accepted.
	MaxConnections   = 1024 // +limit=krm-connections
	handshakeTimeout = 10 * time.Second
	idleTimeout      = 5 * time.Minute // +limit=krm-idle-timeout
	maxHeaderBytes   = 16 << 10        // +limit=krm-header-bytes

	// maxCalls is over all connections. Each may send unreadBytes before its request is read.
	maxCalls    = 4096 // +limit=krm-calls
	unreadBytes = 64 << 10
	// maxArrivingBytes bounds the requests that are being read, each counted at the largest size.
	maxArrivingBytes = 192 << 20        // +limit=krm-incoming-request-bytes
	arrivalTimeout   = 30 * time.Second // +limit=krm-read-timeout
)

// NewLimitedServer is NewServer for callers that are not trusted to hold back.
func NewLimitedServer(service evaluator.FunctionEvaluatorServer, maxMessageBytes int) *grpc.Server {
	calls := semaphore.NewWeighted(maxCalls)
	admit := func(ctx context.Context, _ *tap.Info) (context.Context, error) {
		if !calls.TryAcquire(1) {
			return nil, status.Errorf(codes.ResourceExhausted, "the runner already has %d calls; try again, or add replicas", maxCalls)
		}
		context.AfterFunc(ctx, func() { calls.Release(1) })
		return ctx, nil
	}
	server := newServer(maxMessageBytes,
		grpc.InTapHandle(admit), grpc.ForceServerCodecV2(newCodec()), grpc.StaticStreamWindowSize(unreadBytes), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(handshakeTimeout), grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}))

	// gRPC reads a unary request whole before any handler runs, however many
	// arrive at once. As a stream, the same call is read when its turn comes.
	h := handler{service, newReceiver("request", maxArrivingBytes, maxMessageBytes), newSender(maxMessageBytes)}
	description := evaluator.FunctionEvaluator_ServiceDesc
	description.Streams = []grpc.StreamDesc{{StreamName: "EvaluateFunction", Handler: h.evaluate}}
	description.Methods = nil
	server.RegisterService(&description, service)
	return server
}

type handler struct {
	service   evaluator.FunctionEvaluatorServer
	requests  receiver
	responses sender
}

func (h handler) evaluate(_ any, stream grpc.ServerStream) error {
	request := &evaluator.EvaluateFunctionRequest{}
	if err := h.requests.receive(stream.Context(), stream.RecvMsg, request); err != nil {
		return err
	}
	response, err := h.service.EvaluateFunction(stream.Context(), request)
	if err != nil {
		return err
	}
	return h.responses.send(stream, response)
}

// A receiver reads a few messages at a time, each counted at the largest size.
type receiver struct {
	kind  string
	turns *semaphore.Weighted
}

func newReceiver(kind string, totalBytes, maxMessageBytes int) receiver {
	return receiver{kind, semaphore.NewWeighted(int64(max(totalBytes/maxMessageBytes, 1)))}
}

// receive may still be reading when it fails, so the caller must then end the call.
func (r receiver) receive(ctx context.Context, read func(any) error, message any) error {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return status.FromContextError(err).Err()
	}
	defer r.turns.Release(1)
	received := make(chan error, 1)
	go func() { received <- read(message) }() // Only the end of the call interrupts it.
	select {
	case err := <-received:
		return err
	case <-time.After(arrivalTimeout):
		return status.Errorf(codes.DeadlineExceeded, "the %s did not arrive within %s", r.kind, arrivalTimeout)
	}
}
