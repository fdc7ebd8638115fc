package command

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
)

// A fakeRunner renames a ConfigMap, and does what the image's name says.
type fakeRunner struct {
	evaluator.UnimplementedFunctionEvaluatorServer
}

func (fakeRunner) EvaluateFunction(_ context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	output := strings.Replace(string(request.GetResourceList()), "name: before", "name: after", 1)
	switch request.GetImage() {
	case "fails":
		return nil, status.Error(codes.Internal, "exited with status 1")
	case "absent":
		return nil, status.Error(codes.Unknown, "no such image")
	case "objects":
		output += "results: [{severity: error, message: too big, file: {path: a.yaml}}]"
	case "escapes":
		output = strings.ReplaceAll(output, "a.yaml", "../a.yaml")
	case "itemless":
		output = "kind: ResourceList"
	}
	return &evaluator.EvaluateFunctionResponse{ResourceList: []byte(output), Log: []byte("a log")}, nil
}

func TestKRMEvalWritesOnlyAfterSuccess(t *testing.T) {
	f := newFixture(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	server := grpc.NewServer()
	evaluator.RegisterFunctionEvaluatorServer(server, fakeRunner{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: before\n"
	f.write("a.yaml", manifest)
	holds := func(want string) {
		t.Helper()
		if got, err := os.ReadFile("a.yaml"); err != nil || string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	eval := "krm eval . --runner " + listener.Addr().String() + " --image "
	f.run(exitFunctionError, eval+"fails").says("exited with status 1", "No file was changed")
	f.run(exitPlatformError, eval+"absent").says("no such image")
	f.run(exitFunctionError, eval+"objects").prints("a.yaml: [error]: too big").says("a log")
	f.run(exitFunctionError, eval+"escapes").says("not inside the folder")
	f.run(0, eval+"itemless").says("no items")
	f.run(0, eval+"renames --dry-run").prints("a.yaml changed (dry run)")
	f.run(exitFailure, eval+"renames --fn-config absent.yaml").says("--fn-config absent.yaml")
	f.run(exitUsage, "krm eval .").says("missing --image")
	f.run(exitFailure, "krm eval . --image renames").says("no ready KRM function runner", "krm.enabled")
	holds(manifest)
	f.run(0, eval+"renames").prints("a.yaml changed")
	holds(strings.Replace(manifest, "before", "after", 1))
}
