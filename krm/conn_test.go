package krm

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/testutil/nodetest"
	"simmer.dev/simmer/krm/internal/wire"
)

// A slowFunction answers when the test lets it.
type slowFunction struct {
	evaluator.UnimplementedFunctionEvaluatorServer
	started, release chan struct{}
}

func (f slowFunction) EvaluateFunction(context.Context, *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	f.started <- struct{}{}
	<-f.release
	return &evaluator.EvaluateFunctionResponse{}, nil
}

func TestCallIsGivenUpOnlyIfItsPodIsSilent(t *testing.T) {
	t.Parallel()
	function := slowFunction{started: make(chan struct{}), release: make(chan struct{})}
	begin := func(fault func(node *nodetest.Node, stop func())) <-chan error {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		t.Cleanup(stop)
		go func() { _ = wire.Serve(ctx, wire.NewServer(function, 1<<20), listener, time.Minute) }()
		node := nodetest.Before(t, listener.Addr().String())
		conn, err := wire.Dial(node.Address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		ended := make(chan error, 1)
		go func() {
			_, err := wrapperConn{conn, wire.NewLimitedClient(1 << 20)}.Evaluate(t.Context(), &evaluator.EvaluateFunctionRequest{})
			ended <- err
		}()
		<-function.started
		fault(node, stop)
		return ended
	}
	well := begin(func(*nodetest.Node, func()) {})
	draining := begin(func(_ *nodetest.Node, stop func()) { stop() })
	frozen := begin(func(node *nodetest.Node, _ func()) { node.Freeze() })

	select {
	case err := <-frozen:
		if status.Code(err) != codes.Unavailable {
			t.Errorf("on a frozen node: got %v, want Unavailable", err)
		}
	case <-time.After(2 * (checkInterval + checkTimeout)):
		t.Error("the call still waits for a frozen node")
	}
	close(function.release)
	for name, ended := range map[string]<-chan error{"well": well, "draining": draining} {
		if err := <-ended; err != nil {
			t.Errorf("on a pod that is %s: %v", name, err)
		}
	}
}
