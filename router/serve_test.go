package router

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.uber.org/goleak"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	waitTimeout = 10 * time.Second
	never       = time.Minute
	brief       = 200 * time.Millisecond
)

// A server answers at once, but for /slow and /socket, which wait for finish.
type server struct {
	t                        *testing.T
	address                  string
	stop                     context.CancelFunc
	started, finish, stopped chan struct{}
}

func start(t *testing.T, config Config) *server {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	s := &server{t, listener.Addr().String(), stop, make(chan struct{}), make(chan struct{}), make(chan struct{})}
	config.MaxHeaderBytes = 1 << 10
	go func() {
		defer close(s.stopped)
		if err := serve(ctx, listener, config, s); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { s.await(s.stopped) })
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var out io.Writer = w
	switch r.URL.Path {
	case "/":
		return
	case "/socket":
		socket, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			s.t.Error(err)
			return
		}
		defer socket.Close()
		out = socket
	}
	s.started <- struct{}{}
	select {
	case <-s.finish:
		_, _ = io.WriteString(out, "finished")
	case <-r.Context().Done():
	}
}

func (s *server) await(event <-chan struct{}) {
	s.t.Helper()
	select {
	case <-event:
	case <-time.After(waitTimeout):
		s.t.Fatal("gave up waiting on a channel")
	}
}

func (s *server) send(text string) net.Conn {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(waitTimeout))
	_, _ = io.WriteString(socket, text)
	return socket
}

// rest returns all that arrives until the server closes the connection.
func (s *server) rest(socket net.Conn) string {
	s.t.Helper()
	rest, err := io.ReadAll(socket)
	if err != nil {
		s.t.Errorf("after %q: %v", rest, err)
	}
	return string(rest)
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func TestStoppingRouterTakesCallsAndSendsTheirCallersElsewhere(t *testing.T) {
	s := start(t, Config{ClientTimeout: never, ShutdownDelay: time.Second, ShutdownTimeout: never})
	s.stop()
	if got := s.rest(s.send(get("/"))); !strings.Contains(got, "200 OK") || !strings.Contains(got, "Connection: close") {
		t.Errorf("got %q", got)
	}
}

func TestShutdownWaitsForCalls(t *testing.T) {
	for _, path := range []string{"/slow", "/socket"} {
		t.Run(path[1:], func(t *testing.T) {
			s := start(t, Config{ClientTimeout: never, ShutdownTimeout: never})
			idle, caller := s.send(get("/")), s.send(get(path))
			if _, err := http.ReadResponse(bufio.NewReader(idle), nil); err != nil {
				t.Fatal(err)
			}
			s.await(s.started)
			s.stop()
			s.rest(idle)
			select {
			case <-s.stopped:
				t.Fatal("the router stopped in the middle of a call")
			case <-time.After(brief):
			}
			close(s.finish)
			if got := s.rest(caller); !strings.HasSuffix(got, "finished") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestShutdownTimeoutCutsCallsOff(t *testing.T) {
	s := start(t, Config{ClientTimeout: never, ShutdownTimeout: brief})
	callers := []net.Conn{s.send(get("/slow")), s.send(get("/socket"))}
	s.await(s.started)
	s.await(s.started)
	s.stop()
	for _, caller := range callers {
		if got := s.rest(caller); got != "" {
			t.Errorf("got %q", got)
		}
	}
}

func TestCallersThatNeverReachTheHandlerCannotHoldAConnection(t *testing.T) {
	s := start(t, Config{ClientTimeout: brief})
	for _, caller := range []net.Conn{
		s.send(""),
		s.send("GET / HTTP/1.1\r\nHost: a\r\n"),
		s.send("POST / HTTP/1.1\r\nHost: a\r\nExpect: much\r\nContent-Length: 9\r\n\r\n"),
		s.send("OPTIONS * HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 9\r\n\r\n"),
	} {
		s.rest(caller)
	}
}

func TestHugeHeadIsNotReadToItsEnd(t *testing.T) {
	s := start(t, Config{ClientTimeout: never, ShutdownTimeout: never})
	if got := s.rest(s.send("GET /" + strings.Repeat("x", 16<<10))); !strings.HasPrefix(got, "HTTP/1.1 431") {
		t.Errorf("got %q", got)
	}
}

func TestRunRefusesAnIncompleteConfig(t *testing.T) {
	for want, config := range map[string]Config{"poolctl's address": {Name: "a"}, "above zero": {Name: "a", PoolctlAddress: "b"}} {
		if err := Run(t.Context(), nil, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Run(%+v) = %v, want an error with %q", config, err, want)
		}
	}
}

func TestFailedHandshakesShareOneMessage(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), never)
	defer stop()
	lines := make(chan string, 1)
	logger := funcr.New(func(_, line string) {
		if strings.Contains(line, "handshake") {
			lines <- line
			stop()
		}
	}, funcr.Options{})
	socket, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_ = socket.Close() // As a load balancer's health check does.
	if err := serve(log.IntoContext(ctx, logger), tls.NewListener(listener, &tls.Config{}), Config{}, nil); err != nil || len(lines) == 0 {
		t.Fatalf("got %v and %d lines, want one", err, len(lines))
	}
	if line := <-lines; !strings.Contains(line, `"msg"="A connection failed"`) {
		t.Errorf("got %s", line)
	}
}
