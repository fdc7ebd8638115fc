// Package stall ends an HTTP exchange whose server has gone silent. TCP cannot be relied on
// for that: the kernel of a frozen node, like a proxy on the way, goes on acknowledging.
package stall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// ErrStalled means that the server took and sent nothing for too long.
var ErrStalled = errors.New("no answer")

// Do is send(request), except that it fails with ErrStalled once the server has taken none of
// the request, and sent none of the response, for limit. So does a Read of the response's body.
func Do(send func(*http.Request) (*http.Response, error), request *http.Request, limit time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	w := &watchdog{ctx: ctx, cancel: cancel, limit: limit}
	w.timer = time.AfterFunc(limit, func() { cancel(fmt.Errorf("%w for %s", ErrStalled, limit)) })
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = requestBody{request.Body, w}
	}
	response, err := send(request)
	w.answered.Store(true)
	w.timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, w.explain(err)
	}
	response.Body = responseBody{response.Body, w}
	return response, nil
}

type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	limit    time.Duration
	timer    *time.Timer
	answered atomic.Bool
}

func (w *watchdog) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, ErrStalled) {
		return cause
	}
	return err
}

// A requestBody is read again only once the connection has taken what was read before.
type requestBody struct {
	io.ReadCloser
	*watchdog
}

func (b requestBody) Read(p []byte) (int, error) {
	if !b.answered.Load() {
		b.timer.Reset(b.limit)
	}
	return b.ReadCloser.Read(p)
}

// A responseBody runs the clock only during a Read, so that a slow reader is not held against the server.
type responseBody struct {
	io.ReadCloser
	*watchdog
}

func (b responseBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b responseBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
