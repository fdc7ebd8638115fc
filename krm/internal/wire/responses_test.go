package wire

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

type constant struct {
	evaluator.UnimplementedFunctionEvaluatorServer
	output []byte
}

func (c constant) EvaluateFunction(context.Context, *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	return &evaluator.EvaluateFunctionResponse{ResourceList: c.output}, nil
}

// The test is not in a bubble, since the garbage collector's cleanups run outside it.
func TestLimitedServerBoundsResponsesThatCallersHaveNotRead(t *testing.T) {
	const room = 16
	dial := serve(t, NewLimitedServer(constant{output: make([]byte, maxUnsentBytes/room-2*streamBytes)}, maxUnsentBytes/room))
	conn, slow := dial(), dial()
	call := func() codes.Code {
		_, err := evaluator.NewFunctionEvaluatorClient(conn).EvaluateFunction(t.Context(), &evaluator.EvaluateFunctionRequest{})
		return status.Code(err)
	}
	var unread []grpc.ClientStream
	leaveUnread := func() {
		stream, err := slow.NewStream(t.Context(), &grpc.StreamDesc{}, evaluator.FunctionEvaluator_EvaluateFunction_FullMethodName)
		if err != nil || stream.SendMsg(&evaluator.EvaluateFunctionRequest{}) != nil {
			t.Fatalf("the request was not sent: %v", err)
		}
		if headers, _ := stream.Header(); headers == nil {
			t.Fatal(stream.RecvMsg(&evaluator.EvaluateFunctionResponse{}))
		}
		unread = append(unread, stream)
	}
	expect := func(want codes.Code) {
		t.Helper()
		if got := call(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}

	for range room {
		leaveUnread()
	}
	expect(codes.ResourceExhausted)
	if err := unread[0].RecvMsg(&evaluator.EvaluateFunctionResponse{}); err != nil {
		t.Fatal(err)
	}
	expect(codes.OK)
	leaveUnread()
	expect(codes.ResourceExhausted)

	slow.Close()
	for deadline := time.Now().Add(30 * time.Second); call() != codes.OK; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the responses of a closed connection are still counted")
		}
	}
}

func TestLimitedClientReadsResponsesInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const turns = 2
		conn := serve(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			var request evaluator.EvaluateFunctionRequest
			if err := stream.RecvMsg(&request); err != nil {
				return err
			}
			switch request.GetImage() {
			case "answers":
				return stream.SendMsg(&evaluator.EvaluateFunctionResponse{ResourceList: make([]byte, 4*unreadBytes)})
			case "fails":
				return status.Error(codes.Internal, "failed")
			case "stalls":
				_ = stream.SendHeader(nil) // Without them, the test sees no wait.
			}
			<-stream.Context().Done()
			return nil
		})))()
		client := NewLimitedClient(maxArrivingResponseBytes / turns)
		start := func(image string, calls int) {
			for range calls {
				go func() { _, _ = client.Evaluate(t.Context(), conn, &evaluator.EvaluateFunctionRequest{Image: image}) }() // It never succeeds.
			}
			synctest.Wait()
		}
		expect := func(image string, code codes.Code, wait time.Duration) {
			t.Helper()
			began := time.Now()
			response, err := client.Evaluate(t.Context(), conn, &evaluator.EvaluateFunctionRequest{Image: image})
			if status.Code(err) != code || time.Since(began) != wait || err == nil && len(response.GetResourceList()) != 4*unreadBytes {
				t.Errorf("got %d bytes and %v after %s, want %s after %s", len(response.GetResourceList()), err, time.Since(began), code, wait)
			}
		}

		start("runs", turns)
		start("stalls", turns-1)
		expect("answers", codes.OK, 0)
		start("stalls", 1)
		expect("fails", codes.Internal, 0)
		expect("answers", codes.OK, arrivalTimeout)
		expect("stalls", codes.DeadlineExceeded, arrivalTimeout)
	})
}
