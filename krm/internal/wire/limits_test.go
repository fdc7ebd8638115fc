package wire

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

type echo struct {
	evaluator.UnimplementedFunctionEvaluatorServer
}

func (echo) EvaluateFunction(_ context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	return &evaluator.EvaluateFunctionResponse{ResourceList: request.GetResourceList()}, nil
}

// serve returns a function that makes a new connection to server.
func serve(t *testing.T, server *grpc.Server) func() *grpc.ClientConn {
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	t.Cleanup(server.Stop)
	return func() *grpc.ClientConn {
		conn, err := grpc.NewClient("passthrough:runner", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(unreadBytes), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxUnsentBytes)),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
}

func TestLimitedServerBoundsCallsThatHaveNotArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const turns = 2
		conn := serve(t, NewLimitedServer(echo{}, maxArrivingBytes/turns))()
		stall := func(ctx context.Context, calls int) {
			for range calls {
				if _, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, evaluator.FunctionEvaluator_EvaluateFunction_FullMethodName); err != nil {
					t.Fatal(err)
				}
			}
			synctest.Wait()
		}
		expect := func(code codes.Code, wait time.Duration) {
			t.Helper()
			start, input := time.Now(), make([]byte, 4*unreadBytes)
			response, err := evaluator.NewFunctionEvaluatorClient(conn).EvaluateFunction(t.Context(), &evaluator.EvaluateFunctionRequest{ResourceList: input})
			if status.Code(err) != code || time.Since(start) != wait || err == nil && len(response.GetResourceList()) != len(input) {
				t.Errorf("got %d bytes and %v after %s, want %s after %s", len(response.GetResourceList()), err, time.Since(start), code, wait)
			}
			synctest.Wait()
		}

		stall(t.Context(), turns-1)
		expect(codes.OK, 0)
		stall(t.Context(), 1)
		expect(codes.OK, arrivalTimeout)

		flood, stop := context.WithCancel(t.Context())
		stall(flood, maxCalls)
		expect(codes.ResourceExhausted, 0)
		stop()
		synctest.Wait()
		expect(codes.OK, 0)
	})
}
