package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// withDelete makes cmd the delete command of a kind. It calls deleteOne for every
// selected object, even after one has failed.
func (a *app) withDelete(cmd *cobra.Command, kind string, deleteOne func(context.Context, writeFlags, client.Object) error) *cobra.Command {
	var flags writeFlags
	flags.addDryRunTo(cmd)
	addChoice(cmd, &flags.output, "output", "o", "Print only the names of what was deleted", formatName)
	selected := a.addSelection(cmd, kind)
	all := cmd.Flags().Bool("all", false, "Delete all that the namespace has")
	arguments := addNameFlag(cmd)
	cmd.Use, cmd.Aliases, cmd.SuggestFor = "delete (NAME... | -l SELECTOR | --all)", []string{"rm"}, []string{"remove"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := selected.take(cmd, arguments(args)); err != nil {
			return err
		}
		// An empty selector, as from a variable that is not set, must not select everything.
		switch countTrue(len(selected.names) > 0, !selected.selector.Empty(), *all) {
		case 0:
			return usagef("a name is required, or --selector or --all")
		case 2:
			return usagef("--all takes neither names nor --selector")
		}
		if err := a.connect(); err != nil {
			return err
		}
		objects, err := a.find(cmd.Context(), selected, client.InNamespace(a.namespace))
		if err == nil && len(objects) == 0 && len(selected.names) == 0 {
			fmt.Fprintf(a.stderr, "No %s in namespace %s.\n", selected, a.namespace)
		}
		errs := []error{err}
		for _, obj := range objects {
			// What has gone since it was read is as the user wants it.
			errs = append(errs, client.IgnoreNotFound(deleteOne(cmd.Context(), flags, obj)))
		}
		return errors.Join(errs...)
	}
	return cmd
}

func (a *app) deleteAndPrint(ctx context.Context, flags writeFlags, obj client.Object) error {
	if err := a.remove(ctx, flags.dryRun, obj); err != nil {
		return err
	}
	return a.printChanges(flags, change{obj, verbDeleted})
}
