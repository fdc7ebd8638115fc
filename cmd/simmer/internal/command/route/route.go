// Package route holds the commands below simmer route.
package route

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
)

// NewCommand returns simmer route.
func NewCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:     "route",
		Aliases: []string{"routes"},
		Short:   "Send HTTP requests to functions",
		Example: `  simmer route create users --function users --path '/users/{id}' --method GET
  simmer route list`,
	}, newCreateCommand(a), newListCommand(a), newDeleteCommand(a))
}

func newDeleteCommand(a *cli.App) *cobra.Command {
	return a.WithDelete(&cobra.Command{
		Short:   "Delete routes, and leave their functions",
		Example: "  simmer route delete hello",
	}, "Route", cli.DeleteAndPrint)
}

type createOptions struct {
	targets targetFlags
	guards  guardFlags
	route   Flags
	write   cli.WriteFlags
}

func newCreateCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME (--function FUNCTION | --target FUNCTION=WEIGHT...) (--path PATH | --prefix PREFIX)",
		Short: "Create a route, and wait until every router serves it",
		Example: `  # One path with a parameter, for two methods
  simmer route create user --function users --path '/users/{id:[0-9]+}' --method GET,PUT

  # A whole host
  simmer route create shop --function shop --host shop.example.com --prefix /

  # For holders of an API key, at most 100 times a minute each
  simmer route create orders --function orders --path /orders --api-key-secret keys --rate-limit 100/m --rate-by caller

  # A canary, which gets one request in ten, and all those that ask for it
  simmer route create cart --path /cart --target cart=90,cart-next=10 --target-header 'cart-next=X-Canary: yes'`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options createOptions
	options.targets.addTo(cmd)
	options.guards.addTo(cmd)
	options.route.AddTo(cmd, "path")
	options.write.AddTo(cmd)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		return createRoute(cmd.Context(), a, name, &options)
	})
}

func createRoute(ctx context.Context, a *cli.App, name string, options *createOptions) error {
	var spec v1alpha1.RouteSpec
	if err := cmp.Or(options.targets.applyTo(&spec), options.guards.applyTo(&spec)); err != nil {
		return err
	}
	if err := options.route.ApplyTo(&spec); err != nil {
		return err
	}
	if err := a.ConnectToCreate(options.write.DryRun); err != nil {
		return err
	}
	route := &v1alpha1.Route{ObjectMeta: a.ObjectMeta(name), Spec: spec}
	if err := a.CreateAndPrint(ctx, options.write, route); err != nil {
		return err
	}
	err := deploy.Await(ctx, a.Connection, options.write.WriteOptions, route)
	return clierr.WithHint(err, "The route was created. To remove it, run %s.", a.Suggest("route delete %s", name))
}
