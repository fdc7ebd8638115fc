package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routeowner"
)

func (a *app) functionDeleteCommand() *cobra.Command {
	return a.withDelete(&cobra.Command{
		Short: "Delete functions, with their pods and the routes made with them",
		Example: `  simmer function delete hello

  # See what a label selects, and delete nothing
  simmer fn delete -l team=shop --dry-run`,
	}, "Function", a.deleteFunction)
}

func (a *app) deleteFunction(ctx context.Context, flags writeFlags, fn client.Object) error {
	var routes v1alpha1.RouteList
	if err := a.client.List(ctx, &routes, client.InNamespace(a.namespace)); err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	var own *v1alpha1.Route
	var warnings []string
	for _, route := range routes.Items {
		madeWith := isMadeWith(&route, fn)
		if madeWith && !routeowner.Repointed(&route) {
			own = &route
			continue
		}
		if madeWith {
			if err := a.makeIndependent(ctx, flags.dryRun, &route); err != nil {
				return withHint(err, "Nothing was deleted.")
			}
			warnings = append(warnings, fmt.Sprintf("route %s is kept, since it now leads to another function", route.Name))
		}
		if slices.Contains(route.Spec.Functions(), fn.GetName()) {
			warnings = append(warnings, fmt.Sprintf("route %s still leads to %s; remove it with %s", route.Name, fn.GetName(), a.suggest("route delete %s", route.Name)))
		}
	}
	if err := a.deleteAndPrint(ctx, flags, fn); err != nil {
		return err
	}
	a.warn(warnings...)
	if own == nil {
		return nil
	}
	// poolctl would do this, but too late for a create that follows at once.
	if err := a.remove(ctx, flags.dryRun, own); client.IgnoreNotFound(err) != nil {
		return err
	}
	return a.printChanges(flags, change{own, verbDeleted})
}

func isMadeWith(route *v1alpha1.Route, fn client.Object) bool {
	owner, owned := routeowner.Of(route)
	return owned && route.Name == fn.GetName() && (owner == "" || owner == fn.GetUID())
}

// makeIndependent keeps a route from the garbage collector, even if poolctl has not yet seen it.
func (a *app) makeIndependent(ctx context.Context, mode dryRun, route *v1alpha1.Route) error {
	_, err := a.edit(ctx, mode, route, func() error {
		routeowner.Remove(route)
		return nil
	})
	return client.IgnoreNotFound(err)
}
