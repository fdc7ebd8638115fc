package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/upstream"
)

const (
	// A body up to this size is read before the call queues. So a slow caller holds
	// no slot, and net/http notices a caller that leaves while it waits. It is
	// streamed all the same if there is no room for it.
	maxBufferedBody = 64 << 10 // +limit=buffered-request-body-bytes
	// net/http reads some of an unwanted body before it closes the connection, for
	// callers that send all before they read. This is how long it may.
	bodyDrainTimeout = time.Second
)

// takeBody reads a small body into request, and lends it a large one.
func (c *call) takeBody(request *upstream.Request) *failure {
	length := c.r.ContentLength
	if length == 0 {
		return nil
	}
	if !c.buffered && (length < 0 || length > maxBufferedBody || !c.reservation.Grow(length)) {
		c.stream = &bodyStream{call: c, body: http.MaxBytesReader(nil, c.r.Body, c.Limits.MaxBodyBytes)}
		request.Stream, request.Length = c.stream, length
		// Or net/http would consume the body as soon as the function answers.
		_ = c.control.EnableFullDuplex()
		return nil
	}

	if !c.buffered {
		c.body = make([]byte, length)
		// net/http lifts the deadline when the body ends.
		_ = c.control.SetReadDeadline(time.Now().Add(c.Limits.ClientTimeout))
		if _, err := io.ReadFull(c.r.Body, c.body); err != nil {
			return c.bodyFailure(err)
		}
		c.buffered = true
	}
	request.Body, request.Length = c.body, int64(len(c.body))
	delete(request.Header, "Trailer")
	return nil
}

// bufferBody reads the whole body, whatever its framing, within the client timeout.
func (c *call) bufferBody(limit int64) *failure {
	limit = min(limit, c.Limits.MaxBodyBytes)
	if max(c.r.ContentLength, int64(len(c.body))) > limit {
		return c.bodyFailure(&http.MaxBytesError{Limit: limit})
	}
	if c.buffered || c.r.ContentLength == 0 {
		return nil
	}
	_ = c.control.SetReadDeadline(time.Now().Add(c.Limits.ClientTimeout))
	body, err := io.ReadAll(reservingReader{c, http.MaxBytesReader(nil, c.r.Body, limit)})
	if err != nil {
		return c.bodyFailure(err)
	}
	c.body, c.buffered = body, true
	return nil
}

// A reservingReader counts bytes as they arrive, so that to declare a length reserves nothing.
type reservingReader struct {
	call *call
	body io.Reader
}

var errNoRoom = errors.New("too many bodies are held")

func (r reservingReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	// io.ReadAll ends by copying what it has read.
	if !r.call.reservation.Grow(2 * int64(n)) {
		return n, errNoRoom
	}
	return n, err
}

func (c *call) unreadBody() bool {
	return c.r.ContentLength != 0 && !c.buffered && !c.stream.ended()
}

// closeAfterAnswer makes net/http half-close the connection after the response,
// and pause before it closes it. A plain close, with some of the body unread,
// is a reset, which can overtake the response. Passing a MaxBytesReader's limit
// is the only way to ask for this.
func (c *call) closeAfterAnswer() {
	_, _ = http.MaxBytesReader(c.w, io.NopCloser(strings.NewReader(".")), 0).Read(make([]byte, 1))
}

// limitBodyDrain bounds how long net/http reads on once the handler has returned.
func (c *call) limitBodyDrain(after time.Duration) {
	if c.unreadBody() {
		_ = c.control.SetReadDeadline(time.Now().Add(after))
	}
}

func (c *call) bodyFailure(err error) *failure {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &failure{api.ReasonBodyTooLarge, fmt.Sprintf("the body exceeds the limit of %d bytes", tooLarge.Limit)}
	}
	if errors.Is(err, errNoRoom) {
		return &failure{api.ReasonQueueFull, "the router has no room for the body, which it must read whole"}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &failure{api.ReasonClientTimeout, fmt.Sprintf("the body stalled for %s", c.Limits.ClientTimeout)}
	}
	return &failure{api.ReasonBadRequest, "the body is cut short or badly framed"}
}
