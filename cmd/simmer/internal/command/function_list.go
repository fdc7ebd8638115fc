package command

import (
	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) functionListCommand() *cobra.Command {
	return a.withList(&cobra.Command{
		Short: "List functions",
		Example: `  simmer function list

  # In every namespace, with the cause of any trouble
  simmer fn list -A -o wide

  # One function, in full
  simmer fn get hello -o yaml`,
	}, "Function", listing{
		columns:     []string{"NAME", "ENVIRONMENT", "READY", "REASON", "INSTANCES", "REVISION", "AGE"},
		wideColumns: []string{"HANDLER", "SOURCE", "MESSAGE"},
	}, rowsOf(a, functionCells))
}

func functionCells(fn *v1alpha1.Function) []any {
	ready, reason, message := readiness(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
	return []any{
		fn.Name, fn.Spec.Environment, ready, reason, fn.Status.Instances, fn.Status.Revision,
		age(fn.CreationTimestamp), fn.Spec.Handler, describeSource(&fn.Spec.Source, sourceStatus(fn)), message,
	}
}
