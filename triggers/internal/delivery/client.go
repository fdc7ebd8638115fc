// Package delivery calls functions with events, through the routers' delivery port.
package delivery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/clip"
)

const (
	// maxResponseBytes is how much of an answer's body is kept.
	maxResponseBytes = 1 << 20
	// maxDiscardedBytes is how much more is read, so that the function can finish.
	maxDiscardedBytes = 64 << 20
	// maxQuotedBytes is how much of a failure's body goes in its message.
	maxQuotedBytes = 256
	// maxMessageBytes is the most that a Kubernetes Event can hold.
	maxMessageBytes = 1 << 10

	connectTimeout = 5 * time.Second
	// The router enforces the function's timeout. This outlasts the longest one.
	callTimeout = 25 * time.Hour
)

// A Target is the function to call, and the request line that it sees.
type Target struct {
	Namespace, Function string
	// Method defaults to POST, and Path, which may have a query, to "/".
	Method, Path string
	// Host is optional.
	Host string
}

// A Result is the outcome of a call.
type Result struct {
	// StatusCode is 0 if there was no answer.
	StatusCode int
	Header     http.Header
	// Body is the answer's, and Truncated says that it was cut at 1 MiB.
	Body      []byte
	Truncated bool
	// Reason and Message say what went wrong, unless the status is 2xx.
	Reason  api.Reason
	Message string
}

// OK reports whether the function accepted the event.
func (r Result) OK() bool { return r.Reason == "" }

// Retryable reports whether another attempt could go better. One that got a 3xx
// or 4xx could not, unless the router has yet to learn of the function.
func (r Result) Retryable() bool {
	refused := r.StatusCode >= http.StatusMultipleChoices && r.StatusCode < http.StatusInternalServerError
	return !r.OK() && (!refused || r.Reason == api.ReasonFunctionNotFound)
}

// Outage reports whether the call failed because a part of Simmer is down.
func (r Result) Outage() bool {
	return r.Retryable() && (r.Reason == api.ReasonRouterUnreachable || r.Reason == api.ReasonPoolctlUnavailable)
}

// A Client calls functions. It is safe for concurrent use.
type Client struct {
	address   string
	transport *http.Transport
}

// NewClient returns a client of the delivery port at a host and port.
func NewClient(address string, identity *tls.Config) *Client {
	// HTTP/1.1 gives each call a connection. With HTTP/2, the unread bodies of one
	// stalled function would use up the window that all triggers share.
	identity = identity.Clone()
	identity.NextProtos = []string{"http/1.1"}
	dialer := &net.Dialer{
		Timeout:         connectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 3},
	}
	return &Client{address: address, transport: &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     identity,
		TLSHandshakeTimeout: 2 * connectTimeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}}
}

// Send makes one attempt. If ctx ends first, the reason is Interrupted.
func (c *Client) Send(ctx context.Context, target Target, event Event) Result {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	url := "https://" + c.address + "/" + strings.TrimPrefix(target.Path, "/")
	request, err := http.NewRequestWithContext(limited, cmp.Or(target.Method, http.MethodPost), url, bytes.NewReader(event.Body))
	if err != nil {
		return Result{StatusCode: http.StatusBadRequest, Reason: api.ReasonBadRequest, Message: err.Error()}
	}
	request.Host = cmp.Or(target.Host, request.Host)
	request.Header = event.header()
	request.Header.Set(api.HeaderFunction, target.Namespace+"/"+target.Function)

	result, err := c.exchange(request)
	switch {
	case err == nil:
		return result
	case ctx.Err() != nil:
		return Result{Reason: api.ReasonInterrupted, Message: "the call was cut short, because the trigger or its replica stopped"}
	case result.StatusCode != 0:
		return Result{Reason: api.ReasonInstanceLost, Message: fmt.Sprintf("the answer broke off: %v", err)}
	default:
		return Result{Reason: api.ReasonRouterUnreachable, Message: fmt.Sprintf("no answer from the router: %v", err)}
	}
}

func (c *Client) exchange(request *http.Request) (Result, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Result{}, err
	}
	defer response.Body.Close()
	result := Result{StatusCode: response.StatusCode, Header: response.Header}
	if result.Body, err = io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)); err != nil {
		return result, err
	}
	discarded, err := io.Copy(io.Discard, io.LimitReader(response.Body, maxDiscardedBytes))
	result.Truncated = discarded > 0
	result.Reason, result.Message = explain(result)
	return result, err
}

func explain(answer Result) (api.Reason, string) {
	if answer.StatusCode >= http.StatusOK && answer.StatusCode < http.StatusMultipleChoices {
		return "", ""
	}
	reason := statedReason(answer.Header)
	var platform struct{ Message string }
	if reason != "" && json.Unmarshal(answer.Body, &platform) == nil && platform.Message != "" {
		return reason, platform.Message
	}
	message := fmt.Sprintf("the function answered %d", answer.StatusCode)
	if body := bytes.TrimSpace(answer.Body); len(body) > 0 {
		message += fmt.Sprintf(": %q", body[:min(len(body), maxQuotedBytes)])
	}
	if answer.StatusCode < http.StatusInternalServerError {
		return cmp.Or(reason, api.ReasonFunctionRefused), message
	}
	return cmp.Or(reason, api.ReasonFunctionError), message
}

var reasonCode = regexp.MustCompile(`^[A-Z][A-Za-z]{0,63}$`)

// statedReason reads a header that a function can set too. So it takes only a code,
// and none of those that Send alone may give, which would have a call repeated for ever.
func statedReason(header http.Header) api.Reason {
	reason := api.Reason(header.Get(api.HeaderError))
	if !reasonCode.MatchString(string(reason)) || reason == api.ReasonInterrupted || reason == api.ReasonRouterUnreachable {
		return ""
	}
	return reason
}

// Clip makes a text fit for a message.
func Clip(text string) string { return clip.To(text, maxMessageBytes) }
