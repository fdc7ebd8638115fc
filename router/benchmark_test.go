//go:build unix

package router

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/router/internal/proxy"
	"simmer.dev/simmer/router/local"
)

// loadVariable tells the benchmark's child process what to send: ADDRESS CONNECTIONS CALLS.
const loadVariable = "SIMMER_BENCHMARK_LOAD"

// BenchmarkProxy times warm calls through a router on loopback. The callers and the function
// are in a child process, so cpu-ns/op is the router's alone. To see what package socket and
// tuneGC gain, compare the first of these with the others, in alternating rounds:
//
//	go test ./router -run '^$' -bench Proxy -benchtime 50000x
//	go test ./router -run '^$' -bench Proxy -benchtime 50000x -tags portablesocket
//	GOGC=100 go test ./router -run '^$' -bench Proxy -benchtime 50000x
func BenchmarkProxy(b *testing.B) {
	if load := os.Getenv(loadVariable); load != "" {
		if err := generateLoad(load); err != nil {
			b.Fatal(err)
		}
		b.SkipNow()
	}
	go tuneGC(b.Context())
	for _, connections := range []int{32, 1} {
		b.Run(fmt.Sprint("connections=", connections), func(b *testing.B) {
			function := listenOnLoopback(b)
			inherited, err := function.File()
			if err != nil {
				b.Fatal(err)
			}
			defer inherited.Close()
			address := startRouter(b, function.Addr(), int32(connections))

			child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkProxy$")
			child.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d %d", loadVariable, address, connections, b.N))
			child.ExtraFiles = []*os.File{inherited}
			before := cpuTime(b)
			b.ResetTimer()
			if output, err := child.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, output)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func listenOnLoopback(b *testing.B) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	return listener
}

// startRouter serves one function, of which it holds so many slots.
func startRouter(b *testing.B, function net.Addr, slots int32) net.Addr {
	config := Config{MaxHeaderBytes: 64 << 10, ClientTimeout: never}
	calls, connections := budgets(config)
	handler, exchange, _ := local.New(&v1alpha1.Route{Spec: v1alpha1.RouteSpec{Function: "hello", Prefix: "/"}})
	handler.(*proxy.Handler).Memory = calls
	instance := &rpc.Instance{Id: "pod", Address: function.String(), Timeout: durationpb.New(never)}
	exchange(&rpc.Allotment{Limit: slots, Grants: []*rpc.Grant{{Instance: instance, Slots: slots}}})

	listener := connections.Listen(listenOnLoopback(b), false)
	ctx, stop := context.WithCancel(log.IntoContext(b.Context(), logr.Discard()))
	var server errgroup.Group
	server.Go(func() error { return serve(ctx, listener, config, handler) })
	b.Cleanup(func() {
		stop()
		if err := server.Wait(); err != nil {
			b.Error(err)
		}
		exchange(&rpc.Allotment{Withdraw: []string{instance.GetId()}})
	})
	return listener.Addr()
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// generateLoad serves the function on the listener that it has inherited, and calls it through the router.
func generateLoad(load string) error {
	var address string
	var connections, calls int
	if _, err := fmt.Sscan(load, &address, &connections, &calls); err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "function"))
	if err != nil {
		return err
	}
	function := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("hello")) })}
	defer function.Close()
	go func() { _ = function.Serve(listener) }()

	var callers errgroup.Group
	for i := range connections {
		callers.Go(func() error { return callRepeatedly(address, (calls+i)/connections) })
	}
	return callers.Wait()
}

// callRepeatedly does without http.Client, which would take more CPU than the router.
func callRepeatedly(address string, calls int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for range calls {
		if _, err := io.WriteString(conn, get("/")); err != nil {
			return err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, response.Body); err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the router answered %s", response.Status)
		}
	}
	return nil
}
