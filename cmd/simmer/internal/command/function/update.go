package function

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/route"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
)

func newUpdateCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a function's code, settings or route",
		Long: `Change what the flags name and leave the rest. The route flags change, or create,
the route that has the function's name. The command returns once the new revision
has taken over. If that cannot load, the old one serves on.`,
		Example: `  # New code
  simmer function update hello --code hello.py

  # Keep two pods loaded, and move the route
  simmer fn update hello --min-instances 2 --route /greeting

  # Take DATABASE_URL from a Secret, and drop a variable
  simmer fn update hello --env-from-secret DATABASE_URL=db/url --unset-env DEBUG`,
		ValidArgsFunction: a.CompleteNames("Function"),
	}
	var options Options
	options.addTo(cmd)
	options.function.config.addRemovalsTo(options.function.set)
	options.function.build.addRemovalsTo(options.function.set)
	cmd.Flags().AddFlagSet(options.function.set)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		if !cli.AnyChanged(options.function.set) && !options.route.Given() {
			return clierr.Usagef("nothing to change: give a flag such as --code")
		}
		return Update(cmd.Context(), a, name, &options)
	})
}

// Update applies options to a function and its route.
func Update(ctx context.Context, a *cli.App, name string, options *Options) error {
	const nothing = "Nothing was changed."
	warnings, err := options.function.load(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = options.function.local.Close() }() // packForManifest may replace it.
	a.Warn(warnings...)
	if err := a.Connect(); err != nil {
		return err
	}
	fn, err := a.GetFunction(ctx, name)
	if err != nil {
		return err
	}
	if err := options.function.remote.check(&fn.Spec.Source); err != nil {
		return err
	}
	if err := packForManifest(ctx, a, options, &fn.Spec.Source); err != nil {
		return err
	}
	a.Warn(options.function.config.removeFrom(fn.Spec.DeepCopy())...)
	mode, hasRoute := options.write.DryRun, options.route.Given()
	if hasRoute {
		err := cluster.DryRunFirst(ctx, mode, func(ctx context.Context, mode cluster.DryRun) error {
			_, err := saveOwnRoute(ctx, a, mode, fn, &options.route)
			return err
		})
		if err != nil {
			return clierr.WithHint(err, nothing)
		}
	}

	functionChange, err := a.Edit(ctx, mode, fn, func() error {
		options.function.applyTo(&fn.Spec)
		return nil
	})
	if err != nil {
		return clierr.WithHint(err, nothing)
	}
	changes := []cluster.Change{functionChange}
	var route *v1alpha1.Route
	if hasRoute {
		routeChange, err := saveOwnRoute(ctx, a, mode, fn, &options.route)
		switch {
		case err != nil && mode == cluster.DryRunNone && functionChange.Verb == cluster.Updated:
			return clierr.WithHint(err, "The function was updated, but its route was not.")
		case err != nil:
			return clierr.WithHint(err, nothing)
		}
		changes, route = append(changes, routeChange), routeChange.Object.(*v1alpha1.Route)
	}
	if err := a.PrintChanges(options.write, changes...); err != nil {
		return err
	}
	if err := sendCode(ctx, a, options, fn); err != nil {
		return err
	}
	if err := deploy.AwaitFunction(ctx, a.Connection, options.write.WriteOptions, fn, route); err != nil {
		return clierr.WithHint(err, "The change was saved.")
	}
	noteUnloaded(a, options.write, fn)
	return nil
}

// saveOwnRoute applies flags to the route named after fn, which it creates if need be.
func saveOwnRoute(ctx context.Context, a *cli.App, mode cluster.DryRun, fn *v1alpha1.Function, flags *route.Flags) (cluster.Change, error) {
	route := &v1alpha1.Route{ObjectMeta: a.ObjectMeta(fn.Name)}
	edited, err := a.Edit(ctx, mode, route, func() error {
		if route.Spec.Function != fn.Name {
			return clierr.WithHint(fmt.Errorf("route %q leads to another function, %q", route.Name, route.Spec.Function),
				"Add a route under another name with %s.", a.Suggest("route create NAME --function %s --path PATH", fn.Name))
		}
		return flags.ApplyTo(&route.Spec)
	})
	if !apierrors.IsNotFound(err) {
		return edited, err
	}
	route = &v1alpha1.Route{ObjectMeta: a.ObjectMeta(fn.Name), Spec: v1alpha1.RouteSpec{Function: fn.Name}}
	if err := flags.ApplyTo(&route.Spec); err != nil {
		return cluster.Change{}, err
	}
	return cluster.Change{Object: route, Verb: cluster.Created}, deploy.CreateOwnedRoute(ctx, a.Connection, mode, fn, route)
}
