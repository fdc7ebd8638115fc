package function

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/revision"
)

func newHistoryCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List a function's revisions, oldest first",
		Example: `  simmer function history hello

  # With the spec and code of each
  simmer fn history hello -o yaml`,
	}
	var flags cli.ListFlags
	flags.AddOutputTo(cmd)
	return withFunction(a, cmd, func(ctx context.Context, fn *v1alpha1.Function) error { return listRevisions(ctx, a, fn, flags) })
}

func listRevisions(ctx context.Context, a *cli.App, fn *v1alpha1.Function, flags cli.ListFlags) error {
	revisions, err := revision.List(ctx, a.Connection, fn)
	if err != nil {
		return err
	}
	result := &cli.Listing{
		Plural:      "revisions of " + fn.Name,
		Columns:     []string{"NUMBER", "REVISION", "STATE", "ENVIRONMENT", "AGE"},
		WideColumns: []string{"HANDLER", "SOURCE"},
	}
	for _, r := range revisions {
		var marks []string
		if r.ID == fn.Status.Revision {
			marks = append(marks, "serving")
		}
		if r.ID == fn.Status.LatestRevision {
			marks = append(marks, "latest")
		}
		result.Add(r.Stored, r.Stored.Revision, r.ID, strings.Join(marks, ","), r.Spec.Environment,
			cli.Age(r.Stored.CreationTimestamp), r.Spec.Handler, describeSource(&r.Spec.Source, r.Source))
	}
	return a.PrintListing(flags, result)
}

func newRollbackCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "rollback NAME",
		SuggestFor: []string{"undo", "revert"},
		Short:      "Restore an earlier revision of a function",
		Long: `Restore the code and settings of an earlier revision, and wait until it serves.
Routes, --min-instances, --max-instances and --idle-timeout stay as they are.
A source that moves, such as a branch, is pinned to what that revision ran.`,
		Example: `  # Undo the last change
  simmer function rollback hello

  # Go to a revision that 'simmer function history hello' lists
  simmer fn rollback hello --to 3`,
	}
	var flags cli.WriteFlags
	flags.AddTo(cmd)
	to := cmd.Flags().String("to", "", "Revision to restore, or its number (default: the one before the current spec's)")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("to", a.CompleteFromCluster(revisionIDs)))
	return withFunction(a, cmd, func(ctx context.Context, fn *v1alpha1.Function) error {
		result, err := revision.Rollback(ctx, a.Connection, flags.DryRun, fn, *to)
		if err != nil {
			return err
		}
		if err := a.PrintChanges(flags, result); err != nil {
			return err
		}
		err = deploy.Await(ctx, a.Connection, flags.WriteOptions, fn)
		return clierr.WithHint(err, "The change was saved.")
	})
}

// revisionIDs lists the revisions of the function that args name, if they can be read.
func revisionIDs(ctx context.Context, a *cli.App, args []string) (ids []string) {
	var fn v1alpha1.Function
	if len(args) != 1 || a.Client.Get(ctx, a.Key(args[0]), &fn) != nil {
		return nil
	}
	revisions, _ := revision.List(ctx, a.Connection, &fn)
	for _, r := range revisions {
		ids = append(ids, r.ID)
	}
	return ids
}
