package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes/exec/program"
)

const (
	// shutdownTime is how long a server has to act on SIGTERM. Its calls have ended by then.
	shutdownTime = 2 * time.Second
	// A starting server is tried after a tenth of the time so far, within these bounds.
	minProbeInterval, maxProbeInterval = 500 * time.Microsecond, 50 * time.Millisecond
	maxDetailBytes                     = 4 << 10
)

// A server is a handler that passes calls to a program which listens on $PORT.
type server struct {
	address string
	exited  chan struct{}
	end     error // how it ended; set before exited closes
}

// startServer returns once the program listens. It runs until life ends. The
// fetcher decides how long the wait may be.
func startServer(life context.Context, name string, cmd process.Command) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	cmd.Env = append(slices.DeleteFunc(cmd.Env, func(pair string) bool { return strings.HasPrefix(pair, "PORT=") }), "PORT="+port)
	stderr := &process.Tail{Size: maxDetailBytes}
	cmd.Stdout, cmd.Stderr, cmd.Grace = os.Stdout, io.MultiWriter(os.Stderr, stderr), shutdownTime

	s := &server{exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		s.end = process.Run(life, cmd)
		if s.end == nil {
			s.end = &process.ExitError{}
		}
	}()
	for started := time.Now(); ; {
		// A server that asks for "localhost" may get either.
		for _, host := range []string{"127.0.0.1", "::1"} {
			s.address = net.JoinHostPort(host, port)
			if probe, err := net.Dial("tcp", s.address); err == nil {
				probe.Close()
				return s, nil
			}
		}
		select {
		case <-time.After(min(max(time.Since(started)/10, minProbeInterval), maxProbeInterval)):
		case <-s.exited:
			if _, ran := errors.AsType[*process.ExitError](s.end); !ran {
				return nil, s.end
			}
			return nil, &program.LoadError{
				Reason:  api.ReasonLoadFailed,
				Summary: fmt.Sprintf("the server %s %v before it listened; it must stay in the foreground and listen on $PORT", name, s.end),
				Detail:  strings.ReplaceAll(stderr.String(), cmd.Dir+"/", ""),
			}
		}
	}
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("find a port for the server: %w", err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), nil
}

// call opens a connection for each call. On loopback that is cheap, and a call
// can never meet a server that is closing an idle connection.
func (s *server) call(ctx context.Context, request *http.Request) (*http.Response, error) {
	socket, err := net.Dial("tcp", s.address)
	if err != nil {
		return nil, err
	}
	c := newConn(socket)
	request.Header.Del(headerParams)
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "") // Or Write adds Go's.
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if request.Write(socket) != nil {
			_ = c.CloseWrite() // The server must not take half a body for the whole.
		}
	}()

	// As the router does, it tells the server that the caller has left, and waits on.
	stopWatching := context.AfterFunc(ctx, func() {
		<-sent
		_ = c.CloseWrite()
	})
	response, err := readResponse(c, request.Method)
	stopWatching()
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("gave no HTTP response: %w", err)
	}
	body := &serverBody{Reader: response.Body, socket: socket, stopWatching: context.AfterFunc(ctx, func() { c.Close() })}
	if response.StatusCode == http.StatusSwitchingProtocols {
		body.Reader = c.reader
	}
	response.Body = body
	return response, nil
}

// readResponse skips informational responses.
func readResponse(c *conn, method string) (response *http.Response, err error) {
	c.readHead(func() {
		for {
			response, err = http.ReadResponse(c.reader, &http.Request{Method: method}) //nolint:bodyclose // Closing it would read to its end.
			if err != nil || response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
				return
			}
		}
	})
	return response, err
}

// A serverBody is a response's body, or both directions of a tunnel.
type serverBody struct {
	io.Reader
	socket       net.Conn
	stopWatching func() bool
}

func (b *serverBody) Write(p []byte) (int, error) { return b.socket.Write(p) }

func (b *serverBody) Close() error {
	b.stopWatching()
	return b.socket.Close()
}
