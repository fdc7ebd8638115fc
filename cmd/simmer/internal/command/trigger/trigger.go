// Package trigger holds the commands below simmer trigger.
package trigger

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// NewCommand returns simmer trigger.
func NewCommand(a *cli.App) *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:     "trigger",
		Aliases: []string{"triggers"},
		Short:   "Call functions on schedules, changes to objects, and messages",
		Example: `  simmer trigger create nightly --function report --schedule '0 3 * * *'
  simmer trigger fire nightly
  simmer trigger list`,
	}, newCreateCommand(a), newListCommand(a), newFireCommand(a), newDeleteCommand(a))
}

func newDeleteCommand(a *cli.App) *cobra.Command {
	return a.WithDelete(&cobra.Command{
		Short:   "Delete triggers, and leave their functions",
		Example: "  simmer trigger delete nightly",
	}, "Trigger", cli.DeleteAndPrint)
}

func newCreateCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --function FUNCTION (--schedule CRON | --watch KIND | --nats URL)",
		Short: "Create a trigger, and wait until it takes events",
		Example: `  # At three every night, by the clocks in Paris
  simmer trigger create nightly --function report --schedule '0 3 * * *' --time-zone Europe/Paris

  # For each new Deployment with a label, watched with a ServiceAccount's rights
  simmer trigger create rollouts --function notify --watch apps/v1/Deployment --event added -l tier=web --service-account watcher

  # For each message of a JetStream stream
  simmer trigger create orders --function bill --nats nats://nats:4222 --subject 'orders.>' --dead-letter-subject failed.orders`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := triggerFlags{app: a}
	var write cli.WriteFlags
	flags.addTo(cmd)
	write.AddTo(cmd)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		if err := cli.Required(cmd.Flags(), "function"); err != nil {
			return err
		}
		if err := flags.complete(); err != nil {
			return err
		}
		return createTrigger(cmd.Context(), a, name, flags.spec, write)
	})
}

func createTrigger(ctx context.Context, a *cli.App, name string, spec v1alpha1.TriggerSpec, flags cli.WriteFlags) error {
	trigger := &v1alpha1.Trigger{ObjectMeta: a.ObjectMeta(name), Spec: spec}
	if problems := triggerspec.Validate(trigger); len(problems) > 0 {
		return clierr.Usagef("invalid trigger: %w", problems.ToAggregate())
	}
	if err := a.ConnectToCreate(flags.DryRun); err != nil {
		return err
	}
	trigger.Namespace = a.Namespace
	if err := a.CreateAndPrint(ctx, flags, trigger); err != nil {
		return err
	}
	err := deploy.Await(ctx, a.Connection, flags.WriteOptions, trigger)
	return clierr.WithHint(err, "The trigger was created. To remove it, run %s.", a.Suggest("trigger delete %s", name))
}

func newListCommand(a *cli.App) *cobra.Command {
	return a.WithList(&cobra.Command{
		Short: "List triggers",
		Example: `  simmer trigger list

  # In every namespace, with each one's next tick and last error
  simmer trigger list -A -o wide`,
	}, "Trigger", cli.Listing{
		Columns:     []string{"NAME", "FUNCTION", "SOURCE", "READY", "REASON", "DELIVERED", "FAILED", "AGE"},
		WideColumns: []string{"NEXT", "ERROR", "MESSAGE"},
	}, cli.RowsOf(triggerCells))
}

func triggerCells(trigger *v1alpha1.Trigger) []any {
	status := &trigger.Status
	ready, reason, message := cluster.Readiness(status.Conditions, status.ObservedGeneration, trigger.Generation)
	var delivered, failed, next, cause string
	if last := status.LastDelivery; last != nil {
		delivered = cli.Age(last.Time)
	}
	if last := status.LastError; last != nil {
		failed, cause = cli.Age(last.Time), last.Reason+": "+last.Message
	}
	if status.NextScheduleTime != nil {
		next = status.NextScheduleTime.UTC().Format(time.RFC3339)
	}
	return []any{
		trigger.Name, trigger.Spec.Function, status.Source, ready, reason, delivered, failed,
		cli.Age(trigger.CreationTimestamp), next, cause, message,
	}
}
