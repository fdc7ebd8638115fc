package operate

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

type uninstallFlags struct {
	cli.WriteFlags
	deleteData bool
}

// NewUninstallCommand returns simmer uninstall.
func NewUninstallCommand(a *cli.App) *cobra.Command {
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
		Args: cli.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runUninstall(cmd.Context(), a, flags) },
	}
	cmd.Flags().BoolVar(&flags.deleteData, "delete-data", false, "Also delete every Function, Route, Trigger, Policy and upload, in all namespaces")
	cli.AddDryRun(cmd, &flags.DryRun, "Delete nothing: only list what would go", cluster.DryRunClient)
	flags.AddWaitTo(cmd, "Wait until it has gone", installWaitTimeout)
	return cmd
}

func runUninstall(ctx context.Context, a *cli.App, flags uninstallFlags) error {
	cluster, err := connectToInstall(ctx, a, flags.DryRun)
	if err != nil {
		return err
	}
	removal, err := cluster.Uninstall(ctx, flags.deleteData)
	switch {
	case err != nil:
		return err
	case removal.Empty():
		fmt.Fprintf(a.Stderr, "Nothing to delete: Simmer is not installed in namespace %s.\n", a.SystemNamespace)
		return nil
	case !flags.ShouldWait():
		return nil
	}
	if err := awaitNothingPending(ctx, a, "the uninstall", flags.WaitTimeout, removal.Pending); err != nil {
		return err
	}
	if !flags.deleteData {
		fmt.Fprintf(a.Stderr, "Your functions and their code are kept. To delete them too: %s\n", a.Suggest("uninstall --delete-data"))
	}
	return nil
}
