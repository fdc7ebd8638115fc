//go:build unix

package local

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/control"
)

// An instance is a loader that has been started.
type instance struct {
	address string
	// reports closes once the loader has exited.
	reports chan control.Report
	// control is set before the first report, and exit before reports closes.
	control *control.Conn
	exit    error
	cancel  context.CancelFunc
}

// start puts the loader's socket in dir. The caller must stop the instance.
func (l loader) start(ctx context.Context, dir string) (*instance, error) {
	free, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, fmt.Errorf("find a port for the loader: %w", err)
	}
	free.Close()
	fetcher, file := control.NewAddress(filepath.Join(dir, "control")), filepath.Join(dir, "control.json")
	if err := os.WriteFile(file, fetcher.Encode(), 0o600); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", fetcher.Socket)
	if err != nil {
		return nil, fmt.Errorf("%w; if the path is too long, set TMPDIR to a shorter one", err)
	}
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	l.Args = slices.Concat(l.supervisor, []string{"--host", loopback, "--port", port, "--control", file, "--"}, l.Args)

	ctx, cancel := context.WithCancel(ctx)
	in := &instance{address: free.Addr().String(), reports: make(chan control.Report), cancel: cancel}
	running, exited := context.WithCancel(context.Background())
	go func() {
		defer exited()
		defer listener.Close()
		in.exit = process.Run(ctx, l.Command)
		if in.exit == nil {
			in.exit = &process.ExitError{}
		}
	}()
	go func() {
		defer close(in.reports)
		in.relay(running, listener, fetcher)
		<-running.Done()
	}()
	return in, nil
}

// relay passes on what the loader says, for as long as it runs.
func (in *instance) relay(running context.Context, listener net.Listener, fetcher control.Address) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	// A daemon that the function forked may hold the other end.
	context.AfterFunc(running, func() { conn.Close() })
	if fetcher.Admit(conn) != nil {
		return
	}
	in.control = control.NewConn(conn)
	for report, err := in.control.Receive(); err == nil; report, err = in.control.Receive() {
		in.reports <- report
	}
}

// describe returns what a router needs to call the instance, which has carried out load.
func (in *instance) describe(load control.Load) *rpc.Instance {
	return &rpc.Instance{
		Id: load.Token, Address: in.address, Token: load.Token, Revision: load.Revision,
		Timeout: durationpb.New(time.Duration(load.TimeoutMs) * time.Millisecond),
	}
}

// stop returns once the loader and all that it started are gone.
func (in *instance) stop() {
	in.cancel()
	for range in.reports { //nolint:revive // It is closed when the loader has exited.
	}
}
