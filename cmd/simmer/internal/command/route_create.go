package command

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
)

type routeCreateOptions struct {
	targets targetFlags
	guards  guardFlags
	route   routeFlags
	write   writeFlags
}

func (a *app) routeCreateCommand() *cobra.Command {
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
	var options routeCreateOptions
	options.targets.addTo(cmd)
	options.guards.addTo(cmd)
	options.route.addTo(cmd, "path")
	options.write.addTo(cmd)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		return a.createRoute(cmd.Context(), name, &options)
	})
}

func (a *app) createRoute(ctx context.Context, name string, options *routeCreateOptions) error {
	var spec v1alpha1.RouteSpec
	if err := cmp.Or(options.targets.applyTo(&spec), options.guards.applyTo(&spec)); err != nil {
		return err
	}
	if err := options.route.applyTo(&spec); err != nil {
		return err
	}
	if err := a.connectToCreate(options.write.dryRun); err != nil {
		return err
	}
	route := &v1alpha1.Route{ObjectMeta: a.objectMeta(name), Spec: spec}
	if err := a.create(ctx, options.write.dryRun, route); err != nil {
		return err
	}
	if err := a.printChanges(options.write, change{route, verbCreated}); err != nil || !options.write.shouldWait() {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, options.write.waitTimeout)
	defer cancel()
	if err := a.awaitRoute(ctx, route, a.whileCatchingUp(ctx, spec.Functions()...)); err != nil {
		return withHint(err, "The route was created. To remove it, run %s.", a.suggest("route delete %s", name))
	}
	return nil
}
