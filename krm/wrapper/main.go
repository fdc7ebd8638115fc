// Command wrapper is the three programs that Porch's manifests expect of an
// image with no shell. The name under which it is started picks one.
//
// Usage:
//
//	wrapper-server [--port PORT] [--max-request-body-size BYTES] -- PROGRAM [ARG...]
//	grpc-health-probe -addr HOST:PORT
//	cp -a FOLDER/. FOLDER
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/krm/internal/wire"
	"simmer.dev/simmer/krm/internal/wrap"
)

func main() {
	name, run := filepath.Base(os.Args[0]), serve
	switch name {
	case "grpc-health-probe":
		run = probe
	case "cp":
		run = copyFolder
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	flags := flag.NewFlagSet("wrapper-server", flag.ExitOnError)
	port := flags.Int("port", wire.WrapperPort, "port to listen on")
	maxBytes := flags.Int("max-request-body-size", evaluator.MaxMessageBytes, "largest request and response, in bytes")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("give the function's program after --")
	}
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv(wire.EnvTimeout), "1m"))
	if err != nil {
		return fmt.Errorf("%s: %w", wire.EnvTimeout, err)
	}
	function := &wrap.Function{
		ID: os.Getenv(wire.EnvFunction), Args: flags.Args(), Env: os.Environ(), Timeout: timeout, MaxMessageBytes: *maxBytes,
	}
	// A template may have moved the file, and the runner then does without it.
	if file, err := os.OpenFile("/dev/termination-log", os.O_WRONLY, 0); err == nil {
		defer file.Close()
		function.Memory = wrap.NewMemoryMonitor(file)
	}
	// The cores are the function's, and each hand-over between threads would wake one.
	runtime.GOMAXPROCS(1)
	if err := process.ReapOrphans(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(*port))
	if err != nil {
		return err
	}
	return wire.Serve(ctx, wire.NewServer(function, *maxBytes), listener, timeout+time.Second)
}

func probe(args []string) error {
	flags := flag.NewFlagSet("grpc-health-probe", flag.ExitOnError)
	address := flags.String("addr", "", "host and port to check")
	service := flags.String("service", "", "service to check")
	connectTimeout := flags.Duration("connect-timeout", time.Second, "time to connect")
	rpcTimeout := flags.Duration("rpc-timeout", time.Second, "further time to answer")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *address == "" {
		return errors.New("-addr is required")
	}
	conn, err := wire.Dial(*address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), *connectTimeout+*rpcTimeout)
	defer cancel()
	return wire.AwaitServing(ctx, conn, *service)
}

// copyFolder is as much of cp as a pod template needs.
func copyFolder(args []string) error {
	if len(args) != 3 || !strings.HasPrefix(args[0], "-") || !strings.HasSuffix(args[1], "/.") {
		return errors.New("this cp only copies the wrapper, as in: cp -a /wrapper-server/. /wrapper-server-tools")
	}
	from, to := args[1], args[2]
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	// An init container runs again when its pod's sandbox does, on the same volume.
	for _, entry := range entries {
		if err := os.Remove(filepath.Join(to, entry.Name())); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	// The function may run as another user.
	defer syscall.Umask(syscall.Umask(0o022))
	return os.CopyFS(to, os.DirFS(from))
}
