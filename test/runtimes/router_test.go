package runtimes_test

// This file plays the router. It writes HTTP by hand, to control every byte.

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
)

const (
	requestID = "request-42"
	jsonType  = "Content-Type: application/json"
)

type conn struct {
	*net.TCPConn
	t      testing.TB
	reader *bufio.Reader
	method string // Of the request that awaits its response.
}

type reply struct {
	*http.Response
	t    testing.TB
	body string
}

// dial opens a connection that has not passed the challenge.
func (p *pod) dial() *conn {
	p.t.Helper()
	c, err := net.Dial("tcp", p.address)
	must(p.t, err)
	p.t.Cleanup(func() { c.Close() })
	return &conn{TCPConn: c.(*net.TCPConn), t: p.t, reader: bufio.NewReader(c)}
}

func (p *pod) connect() *conn {
	p.t.Helper()
	c := p.dial()
	proof := hmac.New(sha256.New, []byte(token))
	proof.Write([]byte("nonce"))
	r := c.challenge().is(http.StatusNoContent, "")
	equal(p.t, "the proof", r.Header.Get("X-Simmer-Proof"), hex.EncodeToString(proof.Sum(nil)))
	return c
}

func (p *pod) get(target string) reply {
	p.t.Helper()
	return p.connect().call("GET "+target, "")
}

func (c *conn) challenge() reply {
	c.t.Helper()
	c.write("GET / HTTP/1.1\r\nHost: pod\r\nX-Simmer-Challenge: nonce\r\n\r\n")
	return c.reply()
}

func (c *conn) write(text string) {
	c.t.Helper()
	must(c.t, c.SetDeadline(time.Now().Add(waitTimeout)))
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

// send writes a call, such as "GET /path", and does not wait for the response.
func (c *conn) send(call, body string, headers ...string) *conn {
	c.t.Helper()
	c.method, _, _ = strings.Cut(call, " ")
	head := []string{call + " HTTP/1.1", "Host: example.com", "X-Simmer-Token: " + token, api.HeaderRequestID + ": " + requestID}
	if body != "" {
		head = append(head, fmt.Sprint("Content-Length: ", len(body)))
	}
	c.write(strings.Join(append(head, headers...), "\r\n") + "\r\n\r\n" + body)
	return c
}

func (c *conn) call(call, body string, headers ...string) reply {
	c.t.Helper()
	return c.send(call, body, headers...).reply()
}

// head reads a response up to its body.
func (c *conn) head() reply {
	c.t.Helper()
	must(c.t, c.SetDeadline(time.Now().Add(waitTimeout)))
	response, err := http.ReadResponse(c.reader, &http.Request{Method: c.method})
	must(c.t, err)
	return reply{Response: response, t: c.t}
}

func (c *conn) reply() reply {
	c.t.Helper()
	return c.head().rest()
}

func (c *conn) expectClosed() {
	c.t.Helper()
	if extra, err := c.reader.Peek(1); !errors.Is(err, io.EOF) {
		c.t.Fatalf("read %q, %v; want the end of the connection", extra, err)
	}
}

// next checks the next piece of a streamed body.
func (r reply) next(want string) reply {
	r.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r.Body, got)
	must(r.t, err)
	equal(r.t, "the stream", string(got), want)
	return r
}

func (r reply) rest() reply {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	must(r.t, err)
	r.body = string(body)
	return r
}

func (r reply) is(status int, body string) reply {
	r.t.Helper()
	if r.StatusCode != status || r.body != body {
		r.t.Fatalf("got %d %.300q, want %d %.300q; headers: %v", r.StatusCode, r.body, status, body, r.Header)
	}
	return r
}

func (r reply) isOK() { r.t.Helper(); r.is(http.StatusOK, "ok") }

func (r reply) isNotRun(why string) {
	r.t.Helper()
	r.is(http.StatusServiceUnavailable, "")
	equal(r.t, "the refusal",
		[]any{r.Header.Get("X-Simmer-Not-Run"), r.Header.Get("X-Simmer-Token"), r.ContentLength, r.Close},
		[]any{why, token, int64(0), true})
}

// isError checks for a platform error, and returns its message.
func (r reply) isError(status int, reason api.Reason) string {
	r.t.Helper()
	var body struct{ Reason, Message, RequestID string }
	if err := json.Unmarshal([]byte(r.body), &body); err != nil {
		r.t.Fatalf("got %d %.300q, want a platform error", r.StatusCode, r.body)
	}
	equal(r.t, "the error",
		[]any{r.StatusCode, r.Header.Get(api.HeaderError), body.Reason, body.RequestID},
		[]any{status, string(reason), string(reason), requestID})
	return body.Message
}

func chunked(pieces ...string) string {
	var body strings.Builder
	for _, piece := range pieces {
		fmt.Fprintf(&body, "%x\r\n%s\r\n", len(piece), piece)
	}
	return body.String()
}
