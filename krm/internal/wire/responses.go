package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

// What responses can make the runner hold.
const (
	// maxArrivingResponseBytes bounds those that are being read from pods.
	maxArrivingResponseBytes = 96 << 20 // +limit=krm-incoming-response-bytes
	// maxUnsentBytes bounds those that callers have yet to take.
	maxUnsentBytes = 256 << 20 // +limit=krm-unsent-response-bytes
	// streamBytes is added to each of those, so that their number is bounded too.
	// It also lifts a buffer above the size below which gRPC never hands it back.
	streamBytes = 8 << 10
)

// ErrNotSent marks a call that cannot have reached its pod.
var ErrNotSent = errors.New("the call was not sent")

// A LimitedClient calls functions' pods, and reads a few of their responses at a time.
type LimitedClient struct{ responses receiver }

// NewLimitedClient returns a client whose limit is shared by all the connections that it is used on.
func NewLimitedClient(maxMessageBytes int) LimitedClient {
	return LimitedClient{newReceiver("response", maxArrivingResponseBytes, maxMessageBytes)}
}

// Evaluate makes the unary call as a stream, so that the response is read when its turn comes.
func (c LimitedClient) Evaluate(ctx context.Context, conn *grpc.ClientConn, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{}, evaluator.FunctionEvaluator_EvaluateFunction_FullMethodName)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The headers come with the response, so a function takes no turn while it runs.
	// Without them the call has ended, and there is only its status to read.
	response := &evaluator.EvaluateFunctionResponse{}
	if headers, _ := stream.Header(); headers == nil {
		err = stream.RecvMsg(response)
	} else {
		err = c.responses.receive(ctx, stream.RecvMsg, response)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// A sender counts responses until they are written. gRPC queues a response and
// ends its call at once, however slowly the caller reads.
type sender struct{ room *semaphore.Weighted }

func newSender(maxMessageBytes int) sender {
	return sender{semaphore.NewWeighted(int64(max(maxUnsentBytes, maxMessageBytes+streamBytes)))}
}

func (s sender) send(stream grpc.ServerStream, response proto.Message) error {
	// A compressed copy would not be counted.
	if err := grpc.SetSendCompressor(stream.Context(), encoding.Identity); err != nil {
		return err
	}
	size := int64(proto.Size(response) + streamBytes)
	if !s.room.TryAcquire(size) {
		return status.Errorf(codes.ResourceExhausted, "the runner already holds %d MiB of responses that callers have not read; try again, or add replicas", maxUnsentBytes>>20)
	}
	release := sync.OnceFunc(func() { s.room.Release(size) })
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 0, size), response)
	if err != nil {
		release()
		return status.Errorf(codes.Internal, "encode the response: %v", err)
	}
	// gRPC does not hand back what was queued on a connection that has closed.
	runtime.AddCleanup(&data, func(release func()) { release() }, release)
	return stream.SendMsg(mem.NewBuffer(&data, releasingPool{release: release}))
}

// A releasingPool learns from gRPC that a buffer has been written, or dropped.
type releasingPool struct {
	mem.NopBufferPool
	release func()
}

func (p releasingPool) Put(*[]byte) { p.release() }

// A codec passes on a message that is already encoded.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if encoded, ok := message.(mem.Buffer); ok {
		return mem.BufferSlice{encoded}, nil
	}
	return c.CodecV2.Marshal(message)
}
