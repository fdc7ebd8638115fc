// Package delivery calls functions with events, through the routers' delivery port.
package delivery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

const (
	// MaxResponseBytes is how much of an answer's body is kept for a Target that wants it.
	MaxResponseBytes = 1 << 20 // +limit=nats-response-bytes
	// minResponseBytes is how much is kept otherwise, to explain a failure.
	minResponseBytes = 16 << 10

	// The router enforces the function's timeout. This outlasts the longest one.
	callTimeout = 25 * time.Hour

	// headersTooLarge is in the error, which is not exported, with which net/http refuses in a router's place.
	headersTooLarge = "request header list larger than"
)

// A Target is the function to call, and the request line that it sees.
type Target struct {
	Namespace, Function string
	// Method defaults to POST, and Path, which may have a query, to "/".
	Method, Path string
	// Host is optional.
	Host string
	// WantsBody says that the answer's body is of use.
	WantsBody bool
}

// A Client calls functions. It is safe for concurrent use.
type Client struct {
	address    string
	transports *transports
}

// NewClient returns a client of the delivery port at a host and port.
func NewClient(address string, identity *tls.Config) *Client {
	return &Client{address: address, transports: newTransports(identity)}
}

// Send makes one attempt. If ctx ends first, the reason is Interrupted.
func (c *Client) Send(ctx context.Context, target Target, event Event) Result {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var sent atomic.Bool
	limited = httptrace.WithClientTrace(limited, &httptrace.ClientTrace{
		// The transport may start again on another connection.
		GetConn:      func(string) { sent.Store(false) },
		WroteRequest: func(info httptrace.WroteRequestInfo) { sent.Store(info.Err == nil) },
	})
	url := "https://" + c.address + "/" + strings.TrimPrefix(target.Path, "/")
	request, err := http.NewRequestWithContext(limited, cmp.Or(target.Method, http.MethodPost), url, bytes.NewReader(event.Body))
	if err != nil {
		return Result{StatusCode: http.StatusBadRequest, Reason: api.ReasonBadRequest, Message: err.Error()}
	}
	request.Host = cmp.Or(target.Host, request.Host)
	request.Header = event.header()
	request.Header.Set(rpc.HeaderFunction, target.Namespace+"/"+target.Function)

	keep := int64(minResponseBytes)
	if target.WantsBody {
		keep = MaxResponseBytes
	}
	result, err := c.exchange(request, keep)
	switch {
	case err == nil:
		return result
	case ctx.Err() != nil:
		return Result{Reason: api.ReasonInterrupted, Message: "the call was cut short, because the trigger or its replica stopped"}
	case strings.Contains(err.Error(), headersTooLarge):
		return Result{StatusCode: http.StatusRequestHeaderFieldsTooLarge, Reason: api.ReasonHeadersTooLarge, Message: "the event's headers are larger than a router accepts"}
	case result.StatusCode != 0:
		return Result{Reason: api.ReasonInstanceLost, Message: fmt.Sprintf("the answer broke off, because it outlasted the function's timeout or the instance was lost: %v", err)}
	default:
		return Result{Reason: api.ReasonRouterUnreachable, Message: fmt.Sprintf("no answer from the router: %v", err), dropped: sent.Load()}
	}
}

func (c *Client) exchange(request *http.Request, keep int64) (Result, error) {
	transport := c.transports.take()
	defer c.transports.put(transport)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Result{}, err
	}
	defer response.Body.Close()
	result := Result{StatusCode: response.StatusCode, Header: response.Header}
	result.Body, err = io.ReadAll(io.LimitReader(response.Body, keep))
	if err != nil {
		return result, err
	}
	// Only its end shows that the function has finished.
	discarded, err := io.Copy(io.Discard, response.Body)
	result.Truncated = discarded > 0
	result.Reason, result.Message = explain(result)
	return result, err
}
