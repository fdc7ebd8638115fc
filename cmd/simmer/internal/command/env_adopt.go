package command

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/adoption"
)

type envAdoptOptions struct {
	marks    pool.Marks
	copy     bool
	replicas int32
	write    writeFlags
}

func (a *app) envAdoptCommand() *cobra.Command {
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
		ValidArgsFunction: a.completeNames("Deployment"),
	}
	var options envAdoptOptions
	flags := cmd.Flags()
	flags.StringVar(&options.marks.Environment, "env", "", "Name of the environment (default: NAME)")
	flags.StringVar(&options.marks.Container, "container", "", "Container that runs the functions, if there are several")
	flags.BoolVar(&options.copy, "copy", false, "Make a new pool and leave the application alone")
	flags.Int32Var(&options.replicas, "replicas", defaultReplicas, "Number of spare pods in the copy")
	addMarkFlags(cmd, &options.marks)
	options.write.addTo(cmd)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		if flags.Changed("replicas") && !options.copy {
			return usagef("--replicas needs --copy; an adopted Deployment keeps its own")
		}
		return a.adopt(cmd.Context(), name, &options)
	})
}

func (a *app) adopt(ctx context.Context, name string, options *envAdoptOptions) error {
	if err := a.connect(); err != nil {
		return err
	}
	deployment := &appsv1.Deployment{}
	if err := a.get(ctx, "Deployment", name, deployment); apierrors.IsNotFound(err) {
		return withHint(err, "To make a new pool, use %s.", a.suggest("env create %s --image IMAGE", name))
	} else if err != nil {
		return err
	}
	options.marks.Environment = cmp.Or(options.marks.Environment, pool.EnvironmentOf(deployment), name)
	if err := checkLabelValue("the environment", options.marks.Environment); err != nil {
		return err
	}
	if options.copy {
		return a.adoptCopy(ctx, deployment, options)
	}
	return a.adoptInPlace(ctx, deployment, options)
}

func (a *app) adoptInPlace(ctx context.Context, deployment *appsv1.Deployment, options *envAdoptOptions) error {
	wasPool := pool.EnvironmentOf(deployment) != ""
	adopted := deployment.DeepCopy()
	options.marks.ApplyTo(&adopted.ObjectMeta)
	if err := a.showEffects(ctx, options.write, adopted, nil); err != nil {
		return err
	}
	// On the Deployment's own metadata, the marks are for the webhook to carry
	// into the template, and to take out again when they are removed.
	result, err := a.edit(ctx, options.write.dryRun, deployment, func() error {
		options.marks.ApplyTo(&deployment.ObjectMeta)
		return nil
	})
	if err != nil {
		return withHint(err, "Nothing was changed.")
	}
	if result.verb == verbUpdated {
		result.verb = "adopted"
	}
	if err := a.printChanges(options.write, result); err != nil {
		return err
	}
	if options.write.dryRun == dryRunNone && !wasPool {
		fmt.Fprintf(a.stderr, "To restore the application, delete its functions and run 'kubectl label deployment -n %s %s %s-'.\n",
			deployment.Namespace, deployment.Name, api.LabelEnvironment)
	}
	if err := a.awaitPool(ctx, options.write, deployment); err != nil {
		return withHint(err, "The change was saved.")
	}
	return nil
}

func (a *app) adoptCopy(ctx context.Context, original *appsv1.Deployment, options *envAdoptOptions) error {
	name := original.Name + "-pool"
	if err := checkLabelValue("the copy's name", name); err != nil {
		return err
	}
	sibling, notes, err := pool.Copy(ctx, a.client, original, name, options.marks, options.replicas)
	if err != nil {
		return err
	}
	if err := a.showEffects(ctx, options.write, sibling, notes); err != nil {
		return err
	}
	return a.createPool(ctx, options.write, sibling)
}

// showEffects says what it means for deployment to be a pool. The webhook will
// say the same in its warnings, which are then not printed again.
func (a *app) showEffects(ctx context.Context, flags writeFlags, deployment *appsv1.Deployment, notes []string) error {
	admitted, err := pool.Admit(deployment)
	if err != nil {
		return withHint(fmt.Errorf("%s cannot be a pool: %w", a.ref(deployment), err), "Nothing was changed.")
	}
	effects, err := adoption.Inspect(ctx, a.client, admitted)
	if err != nil {
		a.warn("there may be more effects than those shown: " + err.Error())
	}
	out := a.stdout
	if flags.output != "" {
		out = a.stderr // standard output is for the object alone
	}
	fmt.Fprintf(out, "Deployment %s becomes the pool of environment %s.\n", deployment.Name, pool.EnvironmentOf(deployment))
	for _, effect := range append(notes, effects...) {
		fmt.Fprintln(out, "  -", effect)
		a.warned.Store(effect, nil)
	}
	return nil
}
