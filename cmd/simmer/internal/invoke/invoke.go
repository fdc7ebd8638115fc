// Package invoke calls a function, through a router or through the API server.
package invoke

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
)

// Options choose the way to a function.
type Options struct {
	// Router is the URL for a call through a route. Any other call goes through the API server.
	Router string
	// Direct leaves the function's routes out.
	Direct bool
	// KeepMethod forbids changing the request's method to one that a route allows.
	KeepMethod bool
}

// Send picks the way to a function, and sends request along it. A route gives the path and the host, if request has none.
func Send(ctx context.Context, c *cluster.Connection, function string, options Options, request *http.Request) (*http.Response, error) {
	target := v1alpha1.InvocationSpec{Function: function}
	if !options.Direct {
		routes, err := c.RoutesTo(ctx, function)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		target.Route, err = applyRoute(request, routes, options.KeepMethod)
		if err != nil {
			return nil, clierr.WithHint(err, "To call the function with no route, add --direct.")
		}
	}
	if target.Route != "" && options.Router != "" {
		return sendToRouter(options.Router, request)
	}
	request.URL.Scheme, request.URL.Host = "http", function
	request.URL.Path = cmp.Or(request.URL.Path, "/")
	return (&proxyTransport{Connection: c, target: target}).RoundTrip(request)
}

// sendToRouter sends request once and as it is: it follows no redirect, and asks
// for no compression, which could hold back a stream.
func sendToRouter(address string, request *http.Request) (*http.Response, error) {
	router, err := parseRouterURL(address)
	if err != nil {
		return nil, err
	}
	target := request.URL
	target.RawPath = strings.TrimSuffix(router.EscapedPath(), "/") + target.EscapedPath()
	target.Scheme, target.Host, target.Path = router.Scheme, router.Host, strings.TrimSuffix(router.Path, "/")+target.Path

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("call the router at %s: %w", router.Redacted(), err)
	}
	return response, nil
}

func parseRouterURL(address string) (*url.URL, error) {
	whole := address
	if !strings.Contains(address, "://") {
		whole = "http://" + address // as curl does
	}
	router, err := url.Parse(whole)
	if err != nil || router.Host == "" || router.Scheme != "http" && router.Scheme != "https" {
		return nil, clierr.Usagef("--router or SIMMER_ROUTER is %q, which is not a URL such as https://functions.example.com", address)
	}
	return router, nil
}

// PlatformError describes an error that Simmer made. Its public form leaves
// out tracebacks and source, which this user may read in the function's status.
func PlatformError(ctx context.Context, c *cluster.Connection, fn *v1alpha1.Function, response *http.Response) error {
	var body struct {
		Message   string `json:"message"`
		RequestID string `json:"requestId"`
	}
	// The answer to HEAD has no body, and the headers say enough.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body)
	reason := api.Reason(response.Header.Get(api.HeaderError))
	id := cmp.Or(body.RequestID, response.Header.Get(api.HeaderRequestID), "none")
	err := clierr.WithHint(fmt.Errorf("%s (HTTP %d): %s", reason, response.StatusCode, cmp.Or(body.Message, "the call failed")), "Request ID: %s", id)

	switch {
	case reason == api.ReasonFunctionError:
		return clierr.WithHint(err, "For the traceback, run %s.", c.Suggest("logs %s --request-id %s", fn.Name, id))
	case response.StatusCode < http.StatusInternalServerError:
		return err // the request is at fault, not the function
	}
	status := statusAfter(ctx, c, fn, reason)
	if status.Reason != "" && !status.Ready() {
		err = clierr.WithHint(err, "Status of function %s: %s", fn.Name, status)
	}
	return deploy.ExplainFunction(ctx, c, err, fn, reason)
}

// statusAfter reads fn's state after a call failed. The router answers before
// poolctl writes status, so it gives that a moment to show the same reason.
func statusAfter(ctx context.Context, c *cluster.Connection, fn *v1alpha1.Function, reason api.Reason) cluster.State {
	var status cluster.State
	// On any error the last state read is the best there is.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*c.StatusLag, true, func(ctx context.Context) (bool, error) {
		if err := c.Client.Get(ctx, c.Key(fn.Name), fn); err != nil {
			return false, err
		}
		status = cluster.StateOf(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
		return status.Reason == reason, nil
	})
	return status
}
