package command

import (
	"context"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

const defaultReplicas = 3

func (a *app) envCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:         "env",
		Aliases:     []string{"environment", "environments", "envs", "pool", "pools"},
		Annotations: map[string]string{annotationOtherVerbs: "A pool is a Deployment: scale, change and delete it with kubectl."},
		Short:       "Make pools of warm pods",
		Long: `An environment is a Deployment with the label simmer.dev/environment. Its replicas
are the spare pods. Scale, change and delete it with kubectl, like any other.`,
		Example: `  simmer env create python --image python:3.13-slim --runtime python
  simmer env list`,
	}, a.envCreateCommand(), a.envListCommand(), a.envAdoptCommand())
}

func addMarkFlags(cmd *cobra.Command, marks *pool.Marks) {
	addRuntimeFlag(cmd, &marks.Runtime, "Interpreter in the image, or exec for any program; leave out if the image speaks Fission's protocol")
	addChoice(cmd, &marks.Protocol, "protocol", "", "Version of Fission's protocol (default v2)", api.ProtocolV1, api.ProtocolV2)
	cmd.Flags().Int32Var(&marks.Port, "port", 0, "Port on which the runtime serves calls (default 8888)")
}

// awaitPool waits until a Deployment that should have pods has one to claim.
func (a *app) awaitPool(ctx context.Context, flags writeFlags, deployment *appsv1.Deployment) error {
	if !flags.shouldWait() || ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, flags.waitTimeout)
	defer cancel()
	_, err := a.await(ctx, "environment "+pool.EnvironmentOf(deployment), func(ctx context.Context) (state, error) {
		health, err := pool.Check(ctx, a.client, client.ObjectKeyFromObject(deployment))
		// A cluster autoscaler may yet make room for an unschedulable pod.
		passing := health.Reason == api.ReasonPoolNotReady || health.Reason == api.ReasonUnschedulable
		return state{reason: health.Reason, message: health.Message, hopeless: !passing}, err
	})
	return err
}

// createPool creates deployment and waits for its first pod.
func (a *app) createPool(ctx context.Context, flags writeFlags, deployment *appsv1.Deployment) error {
	if err := a.create(ctx, flags.dryRun, deployment); err != nil {
		return err
	}
	if err := a.printChanges(flags, change{deployment, verbCreated}); err != nil {
		return err
	}
	if err := a.awaitPool(ctx, flags, deployment); err != nil {
		return withHint(err, "The Deployment was created. To remove it, run 'kubectl delete deployment -n %s %s'.",
			deployment.Namespace, deployment.Name)
	}
	return nil
}
