package wrap

import (
	"bytes"
	"context"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/krm/internal/wire"
)

func TestMain(m *testing.M) {
	if err := process.ReapOrphans(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func script(text string) *Function {
	return &Function{ID: "own", Args: []string{"sh", "-c", text}, Env: os.Environ(), Timeout: time.Minute, MaxMessageBytes: 1024}
}

func call(ctx context.Context, f *Function, input string) (*evaluator.EvaluateFunctionResponse, error) {
	return f.EvaluateFunction(ctx, &evaluator.EvaluateFunctionRequest{Image: "image", ResourceList: []byte(input)})
}

func TestMessagesEncodeAsPorchs(t *testing.T) {
	for _, message := range []proto.Message{
		&evaluator.EvaluateFunctionRequest{ResourceList: []byte("a"), Image: "b"},
		&evaluator.EvaluateFunctionResponse{ResourceList: []byte("a"), Log: []byte("b")},
	} {
		if got, err := proto.Marshal(message); err != nil || string(got) != "\x0a\x01a\x12\x01b" {
			t.Errorf("%T: got % x and %v", message, got, err)
		}
	}
}

func TestOutputPassesUntouchedAndTheLogGivesWay(t *testing.T) {
	const list = "# c\r\nkind:  ResourceList\r\nresults: [{severity: error, message: m}]"
	response, err := call(t.Context(), script(`cat; seq 1000 >&2; printf '\377' >&2`), list)
	if err != nil || string(response.GetResourceList()) != list || !bytes.HasSuffix(response.GetLog(), []byte("1000\n\xff")) || proto.Size(response) > 1024 {
		t.Errorf("got %v and %v", response, err)
	}
}

func TestFailuresAreMappedAsPorchMapsThem(t *testing.T) {
	absent, slow := script(""), script("sleep 100")
	absent.Args, slow.Timeout = []string{"absent-program"}, time.Millisecond
	for _, c := range []struct {
		function *Function
		code     codes.Code
		words    string
	}{
		{script("true"), codes.Internal, "function image succeeded, but its output is not a ResourceList: it is empty"},
		{script("echo '{'; printf 'why\\377' >&2"), codes.Internal, "stderr:\nwhy"},
		{script("cat; exit 2"), codes.Internal, "exited with status 2\n\n[warning]: m"},
		{script("kill -9 $$"), codes.Internal, "signal 9 (killed), as when it runs out of memory"},
		{script("yes"), codes.ResourceExhausted, "1024 bytes"},
		{absent, codes.Internal, `did not start: exec: "absent-program"`},
		{slow, codes.DeadlineExceeded, "timeout of 1ms"},
	} {
		_, err := call(t.Context(), c.function, "kind: ResourceList\nresults: [{severity: warning, message: m}]")
		if got := status.Convert(err); got.Code() != c.code || !strings.Contains(got.Message(), c.words) {
			t.Errorf("%q: got %v, want %s with %q", c.function.Args, err, c.code, c.words)
		}
	}
}

func TestCallForAnotherFunctionIsNotRun(t *testing.T) {
	for id, want := range map[string]codes.Code{"own": codes.OK, "other": codes.Unavailable} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(wire.KeyFunction, id))
		if _, err := call(ctx, script("cat"), "kind: ResourceList"); status.Code(err) != want {
			t.Errorf("%s: got %v, want %s", id, err, want)
		}
	}
}

func TestDaemonDoesNotOutliveTheCall(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	f := script(`(setsid sh -c 'echo $$ >"$0"; exec sleep 100' "$0" &); until [ -s "$0" ]; do sleep 0.01; done; cat`)
	f.Args = append(f.Args, file)
	_, err := call(t.Context(), f, "kind: ResourceList")
	pid, _ := os.ReadFile(file)
	if err != nil || len(pid) == 0 {
		t.Fatalf("got %v and the process %q", err, pid)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat("/proc/" + string(bytes.TrimSpace(pid))); err != nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the daemon still runs")
		}
	}
}

func TestJSONWithItsOwnEscapesIsAResourceList(t *testing.T) {
	const list = `{"kind": "ResourceList", "results": [{"message": "\ud83d\ude00 a\/b"}]}`
	if response, err := call(t.Context(), script("cat"), list); err != nil || string(response.GetResourceList()) != list {
		t.Errorf("got %v and %v", response, err)
	}
}

func TestTerminationMessageNamesTheCallThatHoldsTheMostMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /proc")
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "termination-log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	// The memory is held by a child of the program.
	f := script(`read -r mib; (held=$(head -c $((mib << 20)) /dev/zero | tr '\0' x); sleep 100; echo "$held") & wait`)
	f.Memory = NewMemoryMonitor(file)
	var calls sync.WaitGroup
	defer calls.Wait()
	start := func(id, mib string) context.CancelFunc {
		ctx, cancel := context.WithCancel(metadata.NewIncomingContext(t.Context(), metadata.Pairs(wire.KeyCall, id)))
		calls.Go(func() { _, _ = call(ctx, f, mib+"\n") })
		return cancel
	}
	await := func(id string, mib int64) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(samplePeriod) {
			message, _ := os.ReadFile(file.Name())
			if got, ok := wire.ParseLargestCall(string(message)); ok && got.ID == id && got.MiB >= mib {
				return
			} else if time.Since(began) > 30*time.Second {
				t.Fatalf("the message is %q, want %s with %d MiB", message, id, mib)
			}
		}
	}
	defer start("small", "1")()
	await("small", 1)
	stop := start("large", "16")
	defer stop()
	await("large", 16)
	stop()
	await("small", 1)
}
