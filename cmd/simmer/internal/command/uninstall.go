package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

type uninstallFlags struct {
	writeFlags
	deleteData bool
}

func (a *app) uninstallCommand() *cobra.Command {
	var flags uninstallFlags
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take Simmer off the current cluster",
		Long: `Delete Simmer's components and the pods that they have claimed. Your Functions, Routes,
Triggers and Policies stay, and so does the store's volume, so that a new install serves
them again. Pools are your own Deployments, and are never touched.`,
		Example: `  simmer uninstall

  # See what would go if nothing were kept
  simmer uninstall --delete-data --dry-run`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context(), flags) },
	}
	cmd.Flags().BoolVar(&flags.deleteData, "delete-data", false, "Also delete every Function, Route, Trigger, Policy and upload, in all namespaces")
	addDryRun(cmd, &flags.dryRun, "Delete nothing: only list what would go", dryRunClient)
	flags.addWaitTo(cmd, "Wait until it has gone", installWaitTimeout)
	return cmd
}

func (a *app) uninstall(ctx context.Context, flags uninstallFlags) error {
	cluster, err := a.connectToInstall(ctx, flags.dryRun)
	if err != nil {
		return err
	}
	removal, err := cluster.Uninstall(ctx, flags.deleteData)
	switch {
	case err != nil:
		return err
	case removal.Empty():
		fmt.Fprintf(a.stderr, "Nothing to delete: Simmer is not installed in namespace %s.\n", a.systemNamespace)
		return nil
	case !flags.shouldWait():
		return nil
	}
	if err := a.awaitNothingPending(ctx, "the uninstall", flags.waitTimeout, removal.Pending); err != nil {
		return err
	}
	if !flags.deleteData {
		fmt.Fprintf(a.stderr, "Your functions and their code are kept. To delete them too: %s\n", a.suggest("uninstall --delete-data"))
	}
	return nil
}
