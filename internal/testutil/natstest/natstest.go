// Package natstest runs a NATS server with JetStream for tests.
package natstest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Server lasts as long as its test. Its methods belong on the test's goroutine.
type Server struct {
	// URL is its address, which Restart keeps.
	URL string

	t       testing.TB
	program string
	dir     string
	args    []string
	process *exec.Cmd // nil while it is stopped
}

// Start returns once a server listens on a free port of that address.
// The arguments are those of nats-server, such as "--auth", "token".
func Start(t testing.TB, ip string, args ...string) *Server {
	t.Helper()
	return launch(t, "nats-server", ip, args)
}

// StartCluster returns three servers on loopback, once they can hold a stream with three replicas.
// program is nats-server, or the name of another version's.
func StartCluster(t testing.TB, program string, args ...string) []*Server {
	t.Helper()
	// JetStream starts only with routes, so their ports must be known before any server listens.
	routes, reserved := make([]string, 3), make([]net.Listener, 3)
	for i := range routes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		routes[i], reserved[i] = "nats://"+listener.Addr().String(), listener
	}
	var servers []*Server
	for i, route := range routes {
		reserved[i].Close()
		servers = append(servers, launch(t, program, "127.0.0.1", append([]string{
			"--name", fmt.Sprint("server-", i), "--cluster_name", "test", "--cluster", route, "--routes", strings.Join(routes, ","),
		}, args...)))
	}
	js := servers[0].JetStream()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: 3, MaxBytes: 1 << 10})
		cancel()
		if err == nil {
			return servers
		} else if time.Since(began) > time.Minute {
			t.Fatalf("the cluster of %s did not form: %v", program, err)
		}
	}
}

func launch(t testing.TB, program, ip string, args []string) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{t: t, program: program, dir: dir, args: slices.Concat(args, []string{
		"--jetstream", "--addr", ip, "--store_dir", dir, "--ports_file_dir", dir, "--log", filepath.Join(dir, "log"),
	})}
	t.Cleanup(s.Stop)
	s.start("-1")
	return s
}

// Stop kills the server, as a crash would.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended by itself.
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart kills the server if it runs, and starts it again with the same port and streams.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	address, err := url.Parse(s.URL)
	s.must(err)
	s.start(address.Port())
}

// JetStream returns a client that reconnects until the test ends.
func (s *Server) JetStream(options ...nats.Option) jetstream.JetStream {
	s.t.Helper()
	defaults := []nats.Option{nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(50 * time.Millisecond)}
	conn, err := nats.Connect(s.URL, append(defaults, options...)...)
	s.must(err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	s.must(err)
	return js
}

func (s *Server) start(port string) {
	s.t.Helper()
	process := exec.Command(s.program, append([]string{"--port", port}, s.args...)...)
	process.Stderr = os.Stderr
	s.must(process.Start())
	s.process = process

	// The server writes this file once it has restored its streams and listens.
	file := filepath.Join(s.dir, fmt.Sprintf("%s_%d.ports", s.program, process.Process.Pid))
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		var ports struct{ NATS []string }
		if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &ports) == nil && len(ports.NATS) > 0 {
			s.URL = ports.NATS[0]
			return
		}
		if time.Since(began) > time.Minute {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			s.t.Fatalf("nats-server did not start:\n%s", log)
		}
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("nats-server: %v", err)
	}
}
