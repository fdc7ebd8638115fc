package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"simmer.dev/simmer/internal/source/blobs"
)

// A body is a request's, with its failures blamed on the client.
type body struct {
	ctx      context.Context
	w        http.ResponseWriter
	r        io.Reader
	tooLarge error
	stall    time.Duration
}

func (b *body) Read(p []byte) (int, error) {
	connection := http.NewResponseController(b.w)
	if err := errors.Join(b.ctx.Err(), connection.SetReadDeadline(time.Now().Add(b.stall))); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		err = b.tooLarge
	case errors.Is(err, io.EOF):
		// Otherwise the deadline would end the request while the content is being flushed.
		_ = connection.SetReadDeadline(time.Time{})
	case err != nil:
		err = blobs.Refuse(http.StatusRequestTimeout, "the content stopped arriving; send it again")
	}
	return n, err
}

// A deadlineWriter fails when the client accepts nothing for too long.
type deadlineWriter struct {
	w     http.ResponseWriter
	stall time.Duration
}

func (d deadlineWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(d.stall)); err != nil {
		return 0, err
	}
	return d.w.Write(p)
}
