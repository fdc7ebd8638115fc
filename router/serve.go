package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/router/internal/memory"
)

// idleTimeout is longer than that of the common load balancers, so that they
// close idle connections first and no request of theirs crosses a close.
const idleTimeout = 11 * time.Minute // +limit=client-idle-timeout

// maxStreams is how many requests one HTTP/2 connection carries at once.
const maxStreams = 250 // +limit=http2-streams

// A port is one of the router's listeners.
type port struct {
	number  int
	handler http.Handler
	// tls is nil for plain HTTP.
	tls      *tls.Config
	listener net.Listener
}

func (p *port) listen(connections *memory.Connections, h2c bool) error {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{Port: p.number})
	if err != nil {
		return fmt.Errorf("listen for calls: %w", err)
	}
	p.listener = connections.Listen(tcp, p.tls != nil || h2c)
	if p.tls != nil {
		p.tls.NextProtos = []string{"h2", "http/1.1"}
		p.listener = tls.NewListener(p.listener, p.tls)
	}
	return nil
}

func protocols(h2c bool) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(true)
	p.SetHTTP2(true)
	p.SetUnencryptedHTTP2(h2c)
	return &p
}

// A serverLog gives all of net/http's complaints one message, since the log is
// thinned out by message and any caller can cause one, as by a failed handshake.
type serverLog struct{ logger logr.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	l.logger.Info("A connection failed", "cause", strings.TrimSpace(string(line)))
	return len(line), nil
}

// serve answers calls until ctx ends, and then lets them finish.
func serve(ctx context.Context, listener net.Listener, config Config, handler http.Handler) error {
	logger := log.FromContext(ctx)
	// Shutdown does not wait for WebSockets, so calls are counted here.
	var calls sync.WaitGroup
	// Nor does Close end them, so their context does.
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return lifetime },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			defer calls.Done()
			if ctx.Err() != nil {
				// Callers move to another router between requests, where closing
				// their idle connections could cross one.
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		}),
		ConnContext:    memory.ConnContext,
		ConnState:      memory.ConnState,
		MaxHeaderBytes: maxHeadBytes(config),
		// These cover the headers, and the requests that net/http answers itself.
		// The handler sets its own deadlines as it goes.
		WriteTimeout: config.ClientTimeout,
		ReadTimeout:  config.ClientTimeout,
		IdleTimeout:  idleTimeout,
		Protocols:    protocols(config.H2C),
		HTTP2: &http.HTTP2Config{
			WriteByteTimeout:     config.ClientTimeout,
			MaxConcurrentStreams: maxStreams,
			// A connection keeps a buffer as large as its largest frame, which could be 1 MiB.
			MaxReadFrameSize: 16 << 10,
			// A call that waits with its body unread holds its stream's buffer. It takes
			// many such calls to stall the others on their connection.
			MaxReceiveBufferPerStream:     memory.StreamBufferBytes,
			MaxReceiveBufferPerConnection: 4<<20 - 1,
		},
		ErrorLog: stdlog.New(serverLog{logger}, "", 0),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	logger.Info("Serving", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return fmt.Errorf("serve calls: %w", err)
	case <-ctx.Done():
	}

	logger.Info("Shutting down")
	time.Sleep(config.ShutdownDelay)
	deadline, finished := context.WithTimeout(lifetime, config.ShutdownTimeout)
	defer finished()
	if server.Shutdown(deadline) == nil {
		go func() {
			calls.Wait()
			finished()
		}()
	}
	<-deadline.Done()
	if errors.Is(deadline.Err(), context.DeadlineExceeded) {
		logger.Info("Cutting off the calls that outlasted the shutdown timeout", "timeout", config.ShutdownTimeout.String())
	}
	return nil
}
