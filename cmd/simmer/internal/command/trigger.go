package command

import (
	"context"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) triggerCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "trigger",
		Aliases: []string{"triggers"},
		Short:   "Call functions on schedules, changes to objects, and messages",
		Example: `  simmer trigger create nightly --function report --schedule '0 3 * * *'
  simmer trigger fire nightly
  simmer trigger list`,
	}, a.triggerCreateCommand(), a.triggerListCommand(), a.triggerFireCommand(), a.triggerDeleteCommand())
}

func (a *app) triggerDeleteCommand() *cobra.Command {
	return a.withDelete(&cobra.Command{
		Short:   "Delete triggers, and leave their functions",
		Example: "  simmer trigger delete nightly",
	}, "Trigger", a.deleteAndPrint)
}

// awaitTrigger waits until trigger, as it was just read or saved, takes events.
func (a *app) awaitTrigger(ctx context.Context, flags writeFlags, trigger *v1alpha1.Trigger) error {
	ctx, cancel := context.WithTimeout(ctx, flags.waitTimeout)
	defer cancel()
	passing := append(a.whileCatchingUp(ctx, trigger.Spec.Function), api.ReasonAPIServerUnavailable)
	generation := trigger.Generation
	// A right that was just granted may be refused at first, and the trigger pauses before it asks again.
	patient := *a
	patient.statusLag *= 5
	_, err := patient.await(ctx, "trigger "+trigger.Name, func(ctx context.Context) (state, error) {
		err := a.client.Get(ctx, client.ObjectKeyFromObject(trigger), trigger)
		current := stateOf(trigger.Status.Conditions, trigger.Status.ObservedGeneration, generation, passing...)
		if current.reason == api.ReasonSuspended {
			current = state{reason: api.ReasonReady} // It is as it was asked to be.
		}
		return current, err
	})
	return err
}
