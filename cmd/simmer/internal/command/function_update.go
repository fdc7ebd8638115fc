package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) functionUpdateCommand() *cobra.Command {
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
		ValidArgsFunction: a.completeNames("Function"),
	}
	var options functionOptions
	options.addTo(cmd)
	options.function.config.addRemovalsTo(options.function.set)
	options.function.build.addRemovalsTo(options.function.set)
	cmd.Flags().AddFlagSet(options.function.set)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		if !anyChanged(options.function.set) && !anyChanged(options.route.set) {
			return usagef("nothing to change: give a flag such as --code")
		}
		return a.updateFunction(cmd.Context(), name, &options)
	})
}

func (a *app) updateFunction(ctx context.Context, name string, options *functionOptions) error {
	const nothing = "Nothing was changed."
	warnings, err := options.function.load(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = options.function.local.Close() }() // packForManifest may replace it.
	a.warn(warnings...)
	if err := a.connect(); err != nil {
		return err
	}
	fn, err := a.getFunction(ctx, name)
	if err != nil {
		return err
	}
	if err := options.function.remote.check(&fn.Spec.Source); err != nil {
		return err
	}
	if err := a.packForManifest(ctx, options, &fn.Spec.Source); err != nil {
		return err
	}
	a.warn(options.function.config.removeFrom(fn.Spec.DeepCopy())...)
	mode, hasRoute := options.write.dryRun, anyChanged(options.route.set)
	if hasRoute {
		err := rehearse(ctx, mode, func(ctx context.Context, mode dryRun) error {
			_, err := a.saveOwnRoute(ctx, mode, fn, &options.route)
			return err
		})
		if err != nil {
			return withHint(err, nothing)
		}
	}

	functionChange, err := a.edit(ctx, mode, fn, func() error {
		options.function.applyTo(&fn.Spec)
		return nil
	})
	if err != nil {
		return withHint(err, nothing)
	}
	changes := []change{functionChange}
	var route *v1alpha1.Route
	if hasRoute {
		routeChange, err := a.saveOwnRoute(ctx, mode, fn, &options.route)
		switch {
		case err != nil && mode == dryRunNone && functionChange.verb == verbUpdated:
			return withHint(err, "The function was updated, but its route was not.")
		case err != nil:
			return withHint(err, nothing)
		}
		changes, route = append(changes, routeChange), routeChange.object.(*v1alpha1.Route)
	}
	if err := a.printChanges(options.write, changes...); err != nil {
		return err
	}
	if err := a.sendCode(ctx, options, fn); err != nil {
		return err
	}
	if err := a.awaitFunction(ctx, options.write, fn, route); err != nil {
		return withHint(err, "The change was saved.")
	}
	a.noteUnloaded(options.write, fn)
	return nil
}

// saveOwnRoute applies flags to the route named after fn, which it creates if need be.
func (a *app) saveOwnRoute(ctx context.Context, mode dryRun, fn *v1alpha1.Function, flags *routeFlags) (change, error) {
	route := &v1alpha1.Route{ObjectMeta: a.objectMeta(fn.Name)}
	edited, err := a.edit(ctx, mode, route, func() error {
		if route.Spec.Function != fn.Name {
			return withHint(fmt.Errorf("route %q leads to another function, %q", route.Name, route.Spec.Function),
				"Add a route under another name with %s.", a.suggest("route create NAME --function %s --path PATH", fn.Name))
		}
		return flags.applyTo(&route.Spec)
	})
	if !apierrors.IsNotFound(err) {
		return edited, err
	}
	route = &v1alpha1.Route{ObjectMeta: a.objectMeta(fn.Name), Spec: v1alpha1.RouteSpec{Function: fn.Name}}
	if err := flags.applyTo(&route.Spec); err != nil {
		return change{}, err
	}
	return change{route, verbCreated}, a.createOwnedRoute(ctx, mode, fn, route)
}
