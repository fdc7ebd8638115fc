package exec

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"simmer.dev/simmer/api"
)

// stuckGrace is how long a call gets to notice that the router has answered 504.
const stuckGrace = time.Second

var errFunction = &callError{http.StatusInternalServerError, api.ReasonFunctionError,
	"the function's program failed; its log says how, by request ID"}

// A call is one admitted request. The connection's goroutine goes on reading,
// which is how it learns that the caller has left, while another one answers.
type call struct {
	port      *trafficPort
	conn      *conn
	function  *function
	admission admission
	request   *http.Request
	id        string
}

// run reports whether the connection can take another call.
func (c *call) run() bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	body := c.request.Body
	input, feed := io.Pipe()
	if body != http.NoBody {
		c.request.Body = input
	}

	tunnel, answered := make(chan io.Writer), make(chan bool, 1)
	go func() {
		defer c.admission.close()
		whole := c.answer(ctx, cancel, tunnel)
		input.Close()
		if whole {
			c.port.setIdle(c.conn, true)
		} else {
			c.conn.hangUp()
		}
		answered <- whole
	}()

	_, err := io.Copy(feed, body)
	if errors.Is(err, io.ErrClosedPipe) { // The function has no use for the rest.
		_, err = io.Copy(io.Discard, body)
	}
	if err != nil {
		cancel()
	}
	feed.CloseWithError(err)
	if err == nil {
		_, err = c.conn.reader.Peek(1)
		if err != nil {
			cancel()
		}
	}
	select {
	case whole := <-answered:
		return whole && err == nil
	case server := <-tunnel:
		_, _ = io.Copy(server, c.conn.reader) // However it ends, the tunnel is over.
		cancel()
		return <-answered
	}
}

// answer reports whether it sent a whole response. If the function switches
// protocols, it offers tunnel the place for what the caller sends.
func (c *call) answer(ctx context.Context, cancel func(), tunnel chan<- io.Writer) bool {
	method := c.request.Method
	stuck := time.AfterFunc(c.function.timeout+stuckGrace, func() {
		logCallf(c.id, "request %s is stuck past its %s; retiring", c.id, c.function.timeout)
		c.port.instance.retire("stuck")
		cancel()
		c.admission.close()
	})
	response, err := c.function.call(ctx, c.request)
	if !stuck.Stop() {
		if err == nil {
			response.Body.Close()
		}
		return false
	}
	if err != nil {
		public, ok := errors.AsType[*callError](err)
		if !ok {
			public = errFunction
			c.logFailure(ctx, err)
		}
		response = public.response(c.id)
	}

	if server, ok := response.Body.(io.Writer); ok && response.StatusCode == http.StatusSwitchingProtocols {
		done := make(chan struct{})
		defer close(done)
		go func() {
			select {
			case tunnel <- server:
			case <-done:
			}
		}()
		c.admission.upgrade()
		writeTunnel(c.conn.writer, response)
		c.admission.release()
		return false
	}
	err = writeResponse(c.conn.writer, method, response, c.admission.release)
	// A failed write is the caller's leaving, though the reader may have yet to see it.
	if err != nil && c.conn.writer.Flush() == nil {
		c.logFailure(ctx, err)
	}
	c.admission.release()
	return err == nil
}

// logFailure is silent about a call that was ended because its caller left.
func (c *call) logFailure(ctx context.Context, err error) {
	if ctx.Err() == nil {
		logCallf(c.id, "request %s failed: %s: %v", c.id, c.function.name, err)
	}
}
