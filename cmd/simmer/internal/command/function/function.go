// Package function holds the commands below simmer function.
package function

import (
	"context"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/observe"
)

// NewCommand returns simmer function.
func NewCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:     "function",
		Aliases: []string{"fn", "functions"},
		Short:   "Create, change and call functions",
		Example: `  simmer function create hello --env python --code hello.py --route /hello
  simmer fn invoke hello`,
	},
		newCreateCommand(a), newUpdateCommand(a), newListCommand(a), newDescribeCommand(a), newDeleteCommand(a),
		newInvokeCommand(a), observe.NewLogsCommand(a), newHistoryCommand(a), newRollbackCommand(a))
}

// withFunction makes cmd act on the one function that it names, which must exist.
func withFunction(a *cli.App, cmd *cobra.Command, run func(context.Context, *v1alpha1.Function) error) *cobra.Command {
	cmd.ValidArgsFunction = a.CompleteNames("Function")
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		if err := a.Connect(); err != nil {
			return err
		}
		fn, err := a.GetFunction(cmd.Context(), name)
		if err != nil {
			return err
		}
		return run(cmd.Context(), fn)
	})
}

func newListCommand(a *cli.App) *cobra.Command {
	return a.WithList(&cobra.Command{
		Short: "List functions",
		Example: `  simmer function list

  # In every namespace, with the cause of any trouble
  simmer fn list -A -o wide

  # One function, in full
  simmer fn get hello -o yaml`,
	}, "Function", cli.Listing{
		Columns:     []string{"NAME", "ENVIRONMENT", "READY", "REASON", "INSTANCES", "REVISION", "AGE"},
		WideColumns: []string{"HANDLER", "SOURCE", "MESSAGE"},
	}, cli.RowsOf(functionCells))
}

func functionCells(fn *v1alpha1.Function) []any {
	ready, reason, message := cluster.Readiness(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
	return []any{
		fn.Name, fn.Spec.Environment, ready, reason, fn.Status.Instances, fn.Status.Revision,
		cli.Age(fn.CreationTimestamp), fn.Spec.Handler, describeSource(&fn.Spec.Source, cluster.SourceStatus(fn)), message,
	}
}
