package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// WithDelete makes cmd the delete command of a kind. It calls deleteOne for every
// selected object, even after one has failed.
func (a *App) WithDelete(cmd *cobra.Command, kind string, deleteOne func(context.Context, *App, WriteFlags, client.Object) error) *cobra.Command {
	var flags WriteFlags
	flags.AddDryRunTo(cmd)
	AddChoice(cmd, &flags.Output, "output", "o", "Print only the names of what was deleted", formatName)
	selected := a.addSelection(cmd, kind)
	all := cmd.Flags().Bool("all", false, "Delete all that the namespace has")
	arguments := addNameFlag(cmd)
	cmd.Use, cmd.Aliases, cmd.SuggestFor = "delete (NAME... | -l SELECTOR | --all)", []string{"rm"}, []string{"remove"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := selected.parse(cmd, arguments(args)); err != nil {
			return err
		}
		// An empty selector, as from a variable that is not set, must not select everything.
		switch CountTrue(len(selected.Names) > 0, !selected.Selector.Empty(), *all) {
		case 0:
			return clierr.Usagef("a name is required, or --selector or --all")
		case 2:
			return clierr.Usagef("--all takes neither names nor --selector")
		}
		if err := a.Connect(); err != nil {
			return err
		}
		objects, err := a.find(cmd.Context(), selected, a.Namespace)
		if err == nil && len(objects) == 0 && len(selected.Names) == 0 {
			fmt.Fprintf(a.Stderr, "No %s in namespace %s.\n", selected, a.Namespace)
		}
		errs := []error{err}
		for _, obj := range objects {
			// What has gone since it was read is as the user wants it.
			errs = append(errs, client.IgnoreNotFound(deleteOne(cmd.Context(), a, flags, obj)))
		}
		return errors.Join(errs...)
	}
	return cmd
}

// DeleteAndPrint deletes obj, and reports that.
func DeleteAndPrint(ctx context.Context, a *App, flags WriteFlags, obj client.Object) error {
	if err := a.Delete(ctx, flags.DryRun, obj); err != nil {
		return err
	}
	return a.PrintChanges(flags, cluster.Change{Object: obj, Verb: cluster.Deleted})
}
