package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

type invokeOptions struct {
	request         requestFlags
	router          string
	direct, include bool
}

func (a *app) functionInvokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "invoke NAME",
		Aliases:    []string{"call"},
		SuggestFor: []string{"test", "run"},
		Short:      "Call a function",
		Long: `Call a function and print the response as it arrives. If the function has a public
route of its own, the call takes that route and meets its guards. Otherwise, or
with --direct, it goes straight to the function.

A call through a route goes to --router, if that is set. Any other goes through
the API server, which takes the right to create invocations.simmer.dev.`,
		Example: `  simmer function invoke hello

  # POST some JSON, and show the response's status and headers
  simmer fn invoke orders -d '{"item": "tea"}' -H 'Authorization: Bearer 123' -i

  # Fill in the route's parameters, and send a file
  simmer fn invoke photos -X PUT --path /photos/7 -q size=large -d @cat.jpg

  # Leave the route and its guards out
  simmer fn invoke orders --direct`,
		ValidArgsFunction: a.completeNames("Function"),
	}
	var options invokeOptions
	options.request.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.router, "router", "", "URL of the router, for a call through a route (default: $SIMMER_ROUTER)")
	flags.BoolVar(&options.direct, "direct", false, "Call the function itself, not one of its routes")
	flags.BoolVarP(&options.include, "include", "i", false, "Print the response's status and headers before its body")
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		options.router = cmp.Or(options.router, os.Getenv("SIMMER_ROUTER"))
		return a.invoke(cmd.Context(), name, &options)
	})
}

func (a *app) invoke(ctx context.Context, name string, options *invokeOptions) error {
	request, err := options.request.build(ctx, a.stdin)
	if err != nil {
		return err
	}
	defer request.Body.Close()
	if err := a.connect(); err != nil {
		return err
	}
	fn, err := a.getFunction(ctx, name)
	if apierrors.IsForbidden(err) {
		// The right to call a function is enough.
		fn, err = &v1alpha1.Function{ObjectMeta: a.objectMeta(name)}, nil
	}
	if err != nil {
		return err
	}
	response, err := a.send(ctx, name, options, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if options.include {
		fmt.Fprintln(a.stdout, response.Proto, response.Status)
		if err := response.Header.Write(a.stdout); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout)
	}
	if response.Header.Get(api.HeaderError) != "" {
		return exitPlatformError.wrap(a.platformError(ctx, fn, response))
	}
	var end lastByte
	_, err = io.Copy(io.MultiWriter(a.data, &end), response.Body)
	if end != 0 && end != '\n' && a.data == a.stdout {
		fmt.Fprintln(a.progress) // On a terminal, the prompt or the error gets a line of its own.
	}
	if err != nil {
		return fmt.Errorf("the response broke off: %w", err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		return exitFunctionError.wrap(fmt.Errorf("function %s answered %s", name, response.Status))
	}
	return nil
}

// A lastByte remembers the end of what is written to it.
type lastByte byte

func (b *lastByte) Write(p []byte) (int, error) {
	if len(p) > 0 {
		*b = lastByte(p[len(p)-1])
	}
	return len(p), nil
}

// send picks the way to a function, and sends request along it.
func (a *app) send(ctx context.Context, function string, options *invokeOptions, request *http.Request) (*http.Response, error) {
	target := v1alpha1.InvocationSpec{Function: function}
	if options.direct {
		return a.sendThroughAPIServer(target, request)
	}
	routes, err := a.routesTo(ctx, function)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	// A call along a shared route might reach another function.
	routes = slices.DeleteFunc(routes, func(route v1alpha1.Route) bool { return route.Spec.Internal || len(route.Spec.Targets) > 1 })
	if len(routes) == 0 {
		return a.sendThroughAPIServer(target, request)
	}
	target.Route, err = options.request.aim(request, routes)
	if err != nil {
		return nil, withHint(err, "To call the function with no route, add --direct.")
	}
	if options.router == "" {
		return a.sendThroughAPIServer(target, request)
	}
	return sendToRouter(options.router, request)
}

// platformError describes an error that Simmer made. Its public form leaves
// out tracebacks and source, which this user may read in the function's status.
func (a *app) platformError(ctx context.Context, fn *v1alpha1.Function, response *http.Response) error {
	var body struct {
		Message   string `json:"message"`
		RequestID string `json:"requestId"`
	}
	// The answer to HEAD has no body, and the headers say enough.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body)
	reason := api.Reason(response.Header.Get(api.HeaderError))
	id := cmp.Or(body.RequestID, response.Header.Get(api.HeaderRequestID), "none")
	err := withHint(fmt.Errorf("%s (HTTP %d): %s", reason, response.StatusCode, cmp.Or(body.Message, "the call failed")), "Request ID: %s", id)

	switch {
	case reason == api.ReasonFunctionError:
		return withHint(err, "For the traceback, run %s.", a.suggest("logs %s --request-id %s", fn.Name, id))
	case response.StatusCode < http.StatusInternalServerError:
		return err // the request is at fault, not the function
	}
	status := a.statusAfter(ctx, fn, reason)
	if status.reason != "" && !status.ready() {
		err = withHint(err, "Status of function %s: %s", fn.Name, status)
	}
	return a.explainFunction(ctx, err, fn, reason)
}

// statusAfter reads fn's state after a call failed. The router answers before
// poolctl writes status, so it gives that a moment to show the same reason.
func (a *app) statusAfter(ctx context.Context, fn *v1alpha1.Function, reason api.Reason) state {
	var status state
	// On any error the last state read is the best there is.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*a.statusLag, true, func(ctx context.Context) (bool, error) {
		if err := a.client.Get(ctx, a.key(fn.Name), fn); err != nil {
			return false, err
		}
		status = stateOf(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
		return status.reason == reason, nil
	})
	return status
}
