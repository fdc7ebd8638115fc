package exec

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"simmer.dev/simmer/api"
)

const (
	headerToken     = "X-Simmer-Token"
	headerChallenge = "X-Simmer-Challenge"
	headerParams    = "X-Simmer-Params"

	notRunFull    = "full"
	notRunRetired = "retired"

	forbidden = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
	admitted  = "HTTP/1.1 100 Continue\r\n\r\n"
	proof     = "HTTP/1.1 204 No Content\r\nX-Simmer-Proof: %x\r\n\r\n"
	notRun    = "HTTP/1.1 503 Service Unavailable\r\nX-Simmer-Not-Run: %s\r\nX-Simmer-Token: %s\r\n" +
		"Content-Length: 0\r\nConnection: close\r\n\r\n"

	maxHeadBytes   = 128 << 10 // +limit=loader-request-header-bytes
	lingerTime     = 2 * time.Second
	acceptInterval = 100 * time.Millisecond
	// refuseTimeout bounds the last writes to routers, which need not be reading.
	refuseTimeout = 100 * time.Millisecond
)

// trafficPort serves an instance's function to routers that hold its token. It
// does without http.Server, which can neither keep a connection after a large
// unread body nor say when a response's last byte leaves.
type trafficPort struct {
	instance *instance

	mu sync.Mutex
	// idle has the connections that passed the challenge, and whether each is between calls.
	idle map[*conn]bool
}

type conn struct {
	*net.TCPConn
	limit  io.LimitedReader
	reader *bufio.Reader
	writer *bufio.Writer
}

func newConn(socket net.Conn) *conn {
	c := &conn{TCPConn: socket.(*net.TCPConn), limit: io.LimitedReader{R: socket, N: math.MaxInt64}}
	c.reader, c.writer = bufio.NewReader(&c.limit), bufio.NewWriter(socket)
	return c
}

// readHead calls read, which may take at most maxHeadBytes, and reports whether it used them up.
func (c *conn) readHead(read func()) (exhausted bool) {
	c.limit.N = int64(maxHeadBytes - c.reader.Buffered())
	read()
	exhausted, c.limit.N = c.limit.N <= 0, math.MaxInt64
	return exhausted
}

// hangUp says that nothing more will be written, and bounds the reading that is left.
// Closing at once on unread data would reset the connection, and could lose the answer.
func (c *conn) hangUp() {
	// These fail only on a connection that has ended.
	_ = c.CloseWrite()
	_ = c.SetReadDeadline(time.Now().Add(lingerTime))
}

func (p *trafficPort) serve(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			logf("cannot accept a connection: %v", err)
			time.Sleep(acceptInterval)
			continue
		}
		go p.serveConn(newConn(socket))
	}
}

func (p *trafficPort) serveConn(c *conn) {
	defer c.Close()
	for p.answer(c) {
	}
	p.mu.Lock()
	delete(p.idle, c)
	p.mu.Unlock()
	c.hangUp()
	_, _ = io.Copy(io.Discard, c.reader)
}

// answer answers one request, and reports whether the connection can take another.
func (p *trafficPort) answer(c *conn) bool {
	if _, err := c.reader.Peek(1); err != nil {
		return false
	}
	var request *http.Request
	var err error
	if tooLarge := c.readHead(func() { request, err = http.ReadRequest(c.reader) }); err != nil {
		refusal := &callError{http.StatusBadRequest, api.ReasonBadRequest, "the request is not valid HTTP"}
		if tooLarge {
			refusal = &callError{http.StatusRequestHeaderFieldsTooLarge, api.ReasonHeadersTooLarge,
				fmt.Sprintf("the request's headers exceed %d KiB", maxHeadBytes>>10)}
		}
		_ = writeResponse(c.writer, http.MethodGet, refusal.response(""), func() {}) //nolint:bodyclose // It closes the body.
		return false
	}

	f, token := p.instance.function.Load(), request.Header.Get(headerToken)
	if nonce := request.Header[headerChallenge]; f != nil && nonce != nil && token == "" {
		mac := hmac.New(sha256.New, []byte(f.token))
		mac.Write([]byte(nonce[0]))
		p.mu.Lock()
		p.idle[c] = true
		p.mu.Unlock()
		_, err := fmt.Fprintf(c, proof, mac.Sum(nil))
		return err == nil && request.Body.Close() == nil
	}
	if f == nil || !hmac.Equal([]byte(token), []byte(f.token)) {
		fmt.Fprint(c, forbidden)
		return false
	}
	a, refusal := p.instance.admit(f)
	if refusal != "" {
		fmt.Fprintf(c, notRun, refusal, f.token)
		return false
	}

	p.setIdle(c, false)
	if request.Header.Get("Expect") != "" {
		fmt.Fprint(c, admitted)
	}
	request.Header.Del("Expect")
	request.Header.Del(headerToken)
	request.RemoteAddr = c.RemoteAddr().String()
	return (&call{port: p, conn: c, function: f, admission: a, request: request, id: request.Header.Get(api.HeaderRequestID)}).run()
}

func (p *trafficPort) setIdle(c *conn, idle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, proven := p.idle[c]; proven {
		p.idle[c] = idle
	}
}

// refuseIdle tells a router that is writing a request as the process exits that it did not run.
func (p *trafficPort) refuseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, idle := range p.idle {
		if idle && c.SetWriteDeadline(time.Now().Add(refuseTimeout)) == nil {
			fmt.Fprintf(c, notRun, notRunRetired, p.instance.function.Load().token)
		}
	}
}
