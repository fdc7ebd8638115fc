package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	routes, err := a.routesTo(ctx, fn.GetName())
	if err != nil {
		return err
	}
	if err := a.deleteAndPrint(ctx, flags, fn); err != nil {
		return err
	}
	for _, route := range routes {
		if owners := route.OwnerReferences; len(owners) != 1 || owners[0].UID != fn.GetUID() {
			a.warn(fmt.Sprintf("route %s still leads to %s; remove it with %s", route.Name, fn.GetName(), a.suggest("route delete %s", route.Name)))
			continue
		}
		// The garbage collector would do this, but too late for a create that
		// follows at once.
		if err := a.remove(ctx, flags.dryRun, &route); client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := a.printChanges(flags, change{&route, verbDeleted}); err != nil {
			return err
		}
	}
	return nil
}
