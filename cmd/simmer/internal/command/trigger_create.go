package command

import (
	"context"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

func (a *app) triggerCreateCommand() *cobra.Command {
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
	var flags triggerFlags
	var write writeFlags
	flags.addTo(cmd)
	write.addTo(cmd)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		if err := required(cmd.Flags(), "function"); err != nil {
			return err
		}
		spec, err := flags.build(a.readEvent)
		if err != nil {
			return err
		}
		return a.createTrigger(cmd.Context(), name, spec, write)
	})
}

func (a *app) createTrigger(ctx context.Context, name string, spec v1alpha1.TriggerSpec, flags writeFlags) error {
	trigger := &v1alpha1.Trigger{ObjectMeta: a.objectMeta(name), Spec: spec}
	if problems := triggerspec.Validate(trigger); len(problems) > 0 {
		return usagef("invalid trigger: %w", problems.ToAggregate())
	}
	if err := a.connectToCreate(flags.dryRun); err != nil {
		return err
	}
	trigger.Namespace = a.namespace
	if err := a.create(ctx, flags.dryRun, trigger); err != nil {
		return err
	}
	if err := a.printChanges(flags, change{trigger, verbCreated}); err != nil || !flags.shouldWait() {
		return err
	}
	if err := a.awaitTrigger(ctx, flags, trigger); err != nil {
		return withHint(err, "The trigger was created. To remove it, run %s.", a.suggest("trigger delete %s", name))
	}
	return nil
}
