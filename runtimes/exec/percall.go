package exec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
)

const (
	// A response is held back until its program exits, so that a failure can still
	// become an error. One that outgrows either of these is a stream.
	holdTime  = 250 * time.Millisecond
	holdBytes = 64 << 10
	// cleanupTime is how long an abandoned program has to act on SIGTERM. It is
	// well within stuckGrace.
	cleanupTime = 250 * time.Millisecond
)

// perCall is a handler that runs the program once for each call.
type perCall struct {
	cmd process.Command
	// cgi says that the output begins with headers.
	cgi bool
}

func (p *perCall) call(ctx context.Context, request *http.Request) (*http.Response, error) {
	cmd := p.cmd
	var err error
	cmd.Env, err = environment(cmd.Env, request)
	if err != nil {
		return nil, err
	}
	if request.Body != http.NoBody {
		cmd.Stdin = request.Body
	}
	log, closeLog, err := openCallLog(request.Header.Get(api.HeaderRequestID))
	if err != nil {
		return nil, err
	}
	cmd.Stderr, cmd.Grace = log, cleanupTime
	out := start(ctx, cmd, closeLog)

	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: -1, Body: out}
	if p.cgi {
		err = readCGIHead(out.lines, response)
	}
	if err == nil {
		err = out.hold(response)
	}
	if err != nil {
		out.Close()
		return nil, err
	}
	return response, nil
}

// An output is what a running program writes. It ends with the program's failure, if any.
type output struct {
	pieces <-chan []byte
	piece  []byte // what is left of the one being read
	end    error  // set before pieces closes
	stop   context.CancelFunc
	// expiry, while it is not nil, interrupts a read with errHoldExpired.
	expiry <-chan time.Time

	lines *bufio.Reader // reads the pieces
	held  bytes.Buffer  // read from lines, and not yet passed on
}

var errHoldExpired = errors.New("the response has been held for long enough")

type (
	readerFunc func([]byte) (int, error)
	writerFunc func([]byte) (int, error)
)

func (f readerFunc) Read(p []byte) (int, error)  { return f(p) }
func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// start runs the program, and calls exited before its output ends.
func start(ctx context.Context, cmd process.Command, exited func()) *output {
	ctx, stop := context.WithCancel(ctx)
	pieces := make(chan []byte)
	o := &output{pieces: pieces, stop: stop}
	o.lines = bufio.NewReader(readerFunc(o.readPiece))
	cmd.Stdout = writerFunc(func(p []byte) (int, error) {
		select {
		case pieces <- bytes.Clone(p):
		case <-ctx.Done(): // Dropped, so that the program is free to clean up.
		}
		return len(p), nil
	})
	go func() {
		defer close(pieces)
		defer exited()
		o.end = process.Run(ctx, cmd)
		if o.end == nil {
			o.end = io.EOF
		}
	}()
	return o
}

func (o *output) readPiece(p []byte) (int, error) {
	if len(o.piece) == 0 {
		var more bool
		select {
		case o.piece, more = <-o.pieces:
		case <-o.expiry:
			return 0, errHoldExpired
		}
		if !more {
			return 0, o.end
		}
	}
	n := copy(p, o.piece)
	o.piece = o.piece[n:]
	return n, nil
}

// hold waits until the response must begin, and completes its headers.
func (o *output) hold(r *http.Response) error {
	if hasNoBody(r.StatusCode) || r.ContentLength == 0 {
		_, err := o.lines.WriteTo(io.Discard)
		return err
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
		return nil
	}
	_, err := o.lines.Peek(1)
	if err == nil {
		o.expiry = time.After(holdTime)
		_, err = io.CopyN(&o.held, o.lines, holdBytes)
		o.expiry = nil
	}
	switch {
	case errors.Is(err, io.EOF):
		if r.ContentLength < 0 {
			r.ContentLength = int64(o.held.Len())
		}
	case err != nil && !errors.Is(err, errHoldExpired):
		return err
	}
	if r.Header["Content-Type"] == nil && o.held.Len() > 0 {
		r.Header.Set("Content-Type", http.DetectContentType(o.held.Bytes()))
	}
	return nil
}

func (o *output) Read(p []byte) (int, error) {
	if o.held.Len() > 0 {
		return o.held.Read(p)
	}
	return o.lines.Read(p)
}

// Close stops the program, unless it has exited, and waits for that.
func (o *output) Close() error {
	o.stop()
	for range o.pieces { //nolint:revive // It is closed when the program is gone.
	}
	return nil
}
