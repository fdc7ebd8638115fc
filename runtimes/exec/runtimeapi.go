package exec

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	invocationPath = "/2018-06-01/runtime/invocation/"
	initErrorPath  = "/2018-06-01/runtime/init/error"
	extensionPath  = "/2020-01-01/extension/"

	headerErrorType = "Lambda-Runtime-Function-Error-Type"
	headerErrorBody = "Lambda-Runtime-Function-Error-Body"

	statusOK = `{"status":"OK"}`
	// maxErrorBytes is as much of a reported error as goes to the log.
	maxErrorBytes = 64 << 10
)

// A runtimeAPI serves AWS Lambda's Runtime API to one worker. It does without
// http.Server, which the supervisor does not link.
type runtimeAPI struct {
	bootstrap *bootstrap
	worker    *worker
}

func (a *runtimeAPI) serve(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			logf("cannot accept a connection to the Runtime API: %v", err)
			time.Sleep(acceptInterval)
			continue
		}
		go func() {
			c := newConn(socket)
			defer c.Close()
			for a.answer(c) {
			}
			c.hangUp()
			_, _ = io.Copy(io.Discard, c.reader)
		}()
	}
}

// answer answers one request, and reports whether the connection can take another.
func (a *runtimeAPI) answer(c *conn) bool {
	r, err := http.ReadRequest(c.reader)
	if err != nil {
		return false
	}
	if r.Header.Get("Expect") != "" {
		fmt.Fprint(c, admitted)
	}
	rest, isInvocation := strings.CutPrefix(r.URL.Path, invocationPath)
	id, kind, _ := strings.Cut(rest, "/")
	switch call := r.Method + " " + r.URL.Path; {
	case call == "GET "+invocationPath+"next":
		return a.next(c, r)
	case r.Method == http.MethodPost && isInvocation && (kind == "response" || kind == "error"):
		in := a.bootstrap.claim(a.worker, id)
		if in == nil {
			return refuse(c, r, http.StatusBadRequest, "InvalidRequestID", "no call with that ID awaits an answer")
		}
		if kind == "response" {
			return a.passOn(c, r, in)
		}
		err := readError(r.Header, r.Body)
		a.bootstrap.finish(in)
		in.outcome <- outcome{err: err}
		return reply(c, r, http.StatusAccepted, nil, []byte(statusOK))
	case call == "POST "+initErrorPath:
		select {
		case <-a.worker.ready:
			return refuse(c, r, http.StatusForbidden, "InvalidStateTransition", "the runtime has asked for a call already")
		default:
			a.worker.stop(readError(r.Header, r.Body))
			return reply(c, r, http.StatusAccepted, nil, []byte(statusOK))
		}
	// A runtime registers as an extension of no events to get SIGTERM, which it gets here anyway.
	case call == "POST "+extensionPath+"register":
		return reply(c, r, http.StatusOK, http.Header{"Lambda-Extension-Identifier": {"simmer"}}, []byte("{}"))
	case call == "GET "+extensionPath+"event/next":
		<-a.worker.exited
		return false
	default:
		return refuse(c, r, http.StatusNotFound, "NotFound", "Simmer serves only the Runtime API")
	}
}

// next waits for a call, unless the runtime gives up first.
func (a *runtimeAPI) next(c *conn, r *http.Request) bool {
	p, peeked := a.bootstrap.addPoll(a.worker), make(chan error, 1)
	go func() {
		_, err := c.reader.Peek(1)
		peeked <- err
	}()
	var in *invocation
	select {
	case in = <-p.next:
	case <-a.worker.exited:
		_ = c.SetReadDeadline(time.Now()) // A child of the worker may hold the connection.
		<-peeked
		return false
	case <-peeked:
		a.bootstrap.removePoll(p)
		return false
	}
	more := reply(c, r, http.StatusOK, http.Header{
		"Lambda-Runtime-Aws-Request-Id":       {in.id},
		"Lambda-Runtime-Deadline-Ms":          {fmt.Sprint(in.deadline.UnixMilli())},
		"Lambda-Runtime-Invoked-Function-Arn": {a.bootstrap.function.ARN()},
	}, in.event)
	if !more {
		c.hangUp()
	}
	return <-peeked == nil && more
}

// passOn lends the connection to the call, which reads the result from it.
func (a *runtimeAPI) passOn(c *conn, r *http.Request, in *invocation) bool {
	ended := make(chan struct{})
	posted := &result{conn: c, request: r, end: sync.OnceFunc(func() {
		a.bootstrap.finish(in)
		close(ended)
	})}
	in.outcome <- outcome{result: posted}
	<-ended
	// A stream that nobody reads any more is accepted too. An error would end the runtime.
	r.Close = r.Close || !posted.whole
	return reply(c, r, http.StatusAccepted, nil, []byte(statusOK))
}

// A result is the body of a runtime's post. It ends with the error that its trailer reports, if any.
type result struct {
	conn    *conn
	request *http.Request
	whole   bool
	// end must be called once it has been read, or will not be.
	end func()
}

func (r *result) Read(p []byte) (int, error) {
	n, err := r.request.Body.Read(p)
	r.whole = errors.Is(err, io.EOF)
	if trailer := r.request.Trailer; r.whole && trailer.Get(headerErrorType) != "" {
		err = readError(trailer, base64.NewDecoder(base64.StdEncoding, strings.NewReader(trailer.Get(headerErrorBody))))
	}
	return n, err
}

// interrupt ends a read that waits for the runtime.
func (r *result) interrupt() { _ = r.conn.SetReadDeadline(time.Now()) }

// A reportedError is one that a runtime has posted.
type reportedError struct{ kind, text string }

func (e *reportedError) Error() string { return "reported " + e.text }

func readError(header http.Header, body io.Reader) *reportedError {
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // What came is all that there is to tell.
	var fields struct{ ErrorType string }
	_ = json.Unmarshal(text, &fields) // It need not be JSON.
	kind := cmp.Or(fields.ErrorType, header.Get(headerErrorType))
	return &reportedError{kind: kind, text: cmp.Or(strings.ToValidUTF8(strings.TrimSpace(string(text)), ""), kind, "an error")}
}

// reply reports whether the connection can take another request.
func reply(c *conn, r *http.Request, status int, header http.Header, body []byte) bool {
	if !r.Close {
		_, err := io.Copy(io.Discard, r.Body)
		r.Close = err != nil
	}
	fmt.Fprintf(c.writer, "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", status, http.StatusText(status), len(body))
	if r.Close {
		fmt.Fprint(c.writer, "Connection: close\r\n")
	}
	_ = header.Write(c.writer) // The writer keeps its first error for Flush.
	fmt.Fprintf(c.writer, "\r\n%s", body)
	return c.writer.Flush() == nil && !r.Close
}

func refuse(c *conn, r *http.Request, status int, kind, message string) bool {
	return reply(c, r, status, nil, fmt.Appendf(nil, `{"errorType":%q,"errorMessage":%q}`, kind, message))
}
