package manifests_test

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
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
	f := commandtest.New(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	server := grpc.NewServer()
	evaluator.RegisterFunctionEvaluatorServer(server, fakeRunner{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: before\n"
	f.Write("a.yaml", manifest)
	holds := func(want string) {
		t.Helper()
		if got, err := os.ReadFile("a.yaml"); err != nil || string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	eval := "krm eval . --runner " + listener.Addr().String() + " --image "
	f.Run(clierr.ExitFunctionError, eval+"fails").Says("exited with status 1", "No file was changed")
	f.Run(clierr.ExitPlatformError, eval+"absent").Says("no such image")
	f.Run(clierr.ExitFunctionError, eval+"objects").Prints("a.yaml: [error]: too big").Says("a log")
	f.Run(clierr.ExitFunctionError, eval+"escapes").Says("not inside the folder")
	f.Run(0, eval+"itemless").Says("no items")
	f.Run(0, eval+"renames --dry-run").Prints("a.yaml changed (dry run)")
	f.Run(clierr.ExitFailure, eval+"renames --fn-config absent.yaml").Says("--fn-config absent.yaml")
	f.Run(clierr.ExitUsage, "krm eval .").Says("missing --image")
	f.Run(clierr.ExitFailure, "krm eval . --image renames").Says("no ready KRM function runner", "krm.enabled")
	holds(manifest)
	f.Run(0, eval+"renames").Prints("a.yaml changed")
	holds(strings.Replace(manifest, "before", "after", 1))
}
