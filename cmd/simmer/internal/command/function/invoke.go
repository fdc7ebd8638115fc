package function

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/invoke"
)

type invokeOptions struct {
	invoke.Options
	request requestFlags
	include bool
}

func newInvokeCommand(a *cli.App) *cobra.Command {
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
		ValidArgsFunction: a.CompleteNames("Function"),
	}
	var options invokeOptions
	options.request.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Router, "router", "", "URL of the router, for a call through a route (default: $SIMMER_ROUTER)")
	flags.BoolVar(&options.Direct, "direct", false, "Call the function itself, not one of its routes")
	flags.BoolVarP(&options.include, "include", "i", false, "Print the response's status and headers before its body")
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		options.Router = cmp.Or(options.Router, os.Getenv("SIMMER_ROUTER"))
		options.KeepMethod = options.request.method != ""
		return runInvoke(cmd.Context(), a, name, &options)
	})
}

func runInvoke(ctx context.Context, a *cli.App, name string, options *invokeOptions) error {
	request, err := options.request.build(ctx, a.Stdin)
	if err != nil {
		return err
	}
	defer request.Body.Close()
	if err := a.Connect(); err != nil {
		return err
	}
	fn, err := a.GetFunction(ctx, name)
	if apierrors.IsForbidden(err) {
		// The right to call a function is enough.
		fn, err = &v1alpha1.Function{ObjectMeta: a.ObjectMeta(name)}, nil
	}
	if err != nil {
		return err
	}
	response, err := invoke.Send(ctx, a.Connection, name, options.Options, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if options.include {
		fmt.Fprintln(a.Stdout, response.Proto, response.Status)
		if err := response.Header.Write(a.Stdout); err != nil {
			return err
		}
		fmt.Fprintln(a.Stdout)
	}
	if response.Header.Get(api.HeaderError) != "" {
		return clierr.ExitPlatformError.Wrap(invoke.PlatformError(ctx, a.Connection, fn, response))
	}
	var end lastByte
	_, err = io.Copy(io.MultiWriter(a.Data, &end), response.Body)
	if end != 0 && end != '\n' && a.Data == a.Stdout {
		fmt.Fprintln(a.Progress) // On a terminal, the prompt or the error gets a line of its own.
	}
	if err != nil {
		return fmt.Errorf("the response broke off: %w", err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		return clierr.ExitFunctionError.Wrap(fmt.Errorf("function %s answered %s", name, response.Status))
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
