package env

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/adoption"
)

type adoptOptions struct {
	marks    pool.Marks
	copy     bool
	replicas int32
	write    cli.WriteFlags
}

func newAdoptCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Make a pool of an existing Deployment, or of a copy of it",
		Long: `Label the Deployment NAME as a pool. With --runtime its pods then run functions and
no longer run the application. With --copy the application is left alone, and the
pool is a new Deployment, NAME-pool, with the same image, settings and volumes.`,
		Example: `  # See what would change
  simmer env adopt web --runtime python --dry-run

  # Run functions beside the application, on its image
  simmer env adopt web --runtime python --copy --env web-tools`,
		ValidArgsFunction: a.CompleteNames("Deployment"),
	}
	var options adoptOptions
	flags := cmd.Flags()
	flags.StringVar(&options.marks.Environment, "env", "", "Name of the environment (default: NAME)")
	flags.StringVar(&options.marks.Container, "container", "", "Container that runs the functions, if there are several")
	flags.BoolVar(&options.copy, "copy", false, "Make a new pool and leave the application alone")
	flags.Int32Var(&options.replicas, "replicas", defaultReplicas, "Number of spare pods in the copy")
	addMarkFlags(cmd, &options.marks)
	options.write.AddTo(cmd)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		if flags.Changed("replicas") && !options.copy {
			return clierr.Usagef("--replicas needs --copy; an adopted Deployment keeps its own")
		}
		return adopt(cmd.Context(), a, name, &options)
	})
}

func adopt(ctx context.Context, a *cli.App, name string, options *adoptOptions) error {
	if err := a.Connect(); err != nil {
		return err
	}
	deployment := &appsv1.Deployment{}
	if err := a.Get(ctx, "Deployment", name, deployment); apierrors.IsNotFound(err) {
		return clierr.WithHint(err, "To make a new pool, use %s.", a.Suggest("env create %s --image IMAGE", name))
	} else if err != nil {
		return err
	}
	options.marks.Environment = cmp.Or(options.marks.Environment, pool.EnvironmentOf(deployment), name)
	if err := cli.CheckLabelValue("the environment", options.marks.Environment); err != nil {
		return err
	}
	if options.copy {
		return adoptCopy(ctx, a, deployment, options)
	}
	return adoptInPlace(ctx, a, deployment, options)
}

func adoptInPlace(ctx context.Context, a *cli.App, deployment *appsv1.Deployment, options *adoptOptions) error {
	wasPool := pool.EnvironmentOf(deployment) != ""
	adopted := deployment.DeepCopy()
	options.marks.ApplyTo(&adopted.ObjectMeta)
	if err := showEffects(ctx, a, options.write, adopted, nil); err != nil {
		return err
	}
	// On the Deployment's own metadata, the marks are for the webhook to carry
	// into the template, and to take out again when they are removed.
	result, err := a.Edit(ctx, options.write.DryRun, deployment, func() error {
		options.marks.ApplyTo(&deployment.ObjectMeta)
		return nil
	})
	if err != nil {
		return clierr.WithHint(err, "Nothing was changed.")
	}
	if result.Verb == cluster.Updated {
		result.Verb = "adopted"
	}
	if err := a.PrintChanges(options.write, result); err != nil {
		return err
	}
	if options.write.DryRun == cluster.DryRunNone && !wasPool {
		fmt.Fprintf(a.Stderr, "To restore the application, delete its functions and run 'kubectl label deployment -n %s %s %s-'.\n",
			deployment.Namespace, deployment.Name, api.LabelEnvironment)
	}
	err = deploy.Await(ctx, a.Connection, options.write.WriteOptions, deployment)
	return clierr.WithHint(err, "The change was saved.")
}

func adoptCopy(ctx context.Context, a *cli.App, original *appsv1.Deployment, options *adoptOptions) error {
	name := original.Name + "-pool"
	if err := cli.CheckLabelValue("the copy's name", name); err != nil {
		return err
	}
	sibling, notes, err := pool.Copy(ctx, a.Client, original, name, options.marks, options.replicas)
	if err != nil {
		return err
	}
	if err := showEffects(ctx, a, options.write, sibling, notes); err != nil {
		return err
	}
	return createPool(ctx, a, options.write, sibling)
}

// showEffects says what it means for deployment to be a pool. The webhook will
// say the same in its warnings, which are then not printed again.
func showEffects(ctx context.Context, a *cli.App, flags cli.WriteFlags, deployment *appsv1.Deployment, notes []string) error {
	admitted, err := pool.Admit(deployment)
	if err != nil {
		return clierr.WithHint(fmt.Errorf("%s cannot be a pool: %w", cluster.Ref(deployment), err), "Nothing was changed.")
	}
	effects, err := adoption.Inspect(ctx, a.Client, admitted)
	if err != nil {
		a.Warn("there may be more effects than those shown: " + err.Error())
	}
	out := a.Stdout
	if flags.Output != "" {
		out = a.Stderr // standard output is for the object alone
	}
	fmt.Fprintf(out, "Deployment %s becomes the pool of environment %s.\n", deployment.Name, pool.EnvironmentOf(deployment))
	for _, effect := range append(notes, effects...) {
		fmt.Fprintln(out, "  -", effect)
		a.SkipWarning(effect)
	}
	return nil
}
