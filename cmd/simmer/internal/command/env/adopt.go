package env

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/route"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/adoption"
)

const nothingChanged = "Nothing was changed."

type adoptOptions struct {
	flags    *pflag.FlagSet
	marks    pool.Marks
	copy     bool
	replicas int32
	write    cli.WriteFlags

	serve   bool
	command string
	// port is the application's.
	port  int32
	route route.Flags
}

func newAdoptCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Make a pool of an existing Deployment, or a function of its application",
		Long: `Label the Deployment NAME as a pool. With --runtime its pods then run functions and
no longer run the application. With --copy the application is left alone, and the
pool is a new Deployment, NAME-pool, with the same image, settings and volumes.

With --serve the application itself becomes the function NAME, which scales from
zero. Its route is internal, unless you publish it with --host, --prefix or --route.
"simmer env release" undoes any adoption.`,
		Example: `  # See what would change
  simmer env adopt web --runtime python --dry-run

  # Run functions beside the application, on its image
  simmer env adopt web --runtime python --copy --env web-tools

  # Try the application as a function, while its own pods go on serving
  simmer env adopt web --serve --copy --host web.example.com`,
		ValidArgsFunction: a.CompleteNames("Deployment"),
	}
	flags := cmd.Flags()
	options := adoptOptions{flags: flags}
	flags.StringVar(&options.marks.Environment, "env", "", "Name of the environment (default: NAME)")
	flags.StringVar(&options.marks.Container, "container", "", "Container that runs the functions, if there are several")
	flags.BoolVar(&options.copy, "copy", false, "Make a new pool and leave the application alone")
	flags.Int32Var(&options.replicas, "replicas", defaultReplicas, "Number of spare pods in the copy")
	addMarkFlags(cmd, &options.marks)
	flags.Lookup("port").Usage += "; with --serve, the application's own"
	flags.BoolVar(&options.serve, "serve", false, "Run the application as a function behind a route; the runtime is then exec by default")
	serving := cli.AddSection(cmd, func(flags *pflag.FlagSet) {
		flags.StringVar(&options.command, "command", "", "With --serve, `COMMAND` that starts the application (default: the container's, or its image's)")
		options.route.AddTo(cmd, "route")
	})
	options.write.AddTo(cmd)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		switch {
		case flags.Changed("replicas") && !options.copy:
			return clierr.Usagef("--replicas needs --copy; an adopted Deployment keeps its own")
		case serving.Given() && !options.serve:
			return clierr.Usagef("--command and the flags of a route need --serve")
		case options.serve && options.marks.Protocol != "":
			return clierr.Usagef("--protocol is for images that speak Fission's protocol, and --serve runs any server; leave it out")
		case flags.Changed("port") && (options.marks.Port < 1 || options.marks.Port > 65535):
			return clierr.Usagef("--port must be from 1 to 65535")
		}
		if options.serve {
			options.port, options.marks.Port = options.marks.Port, 0
		}
		return adopt(cmd.Context(), a, name, &options)
	})
}

// A poolChange makes a Deployment the pool of an application: the application's own, or a copy.
type poolChange struct {
	app *appsv1.Deployment
	// current is the Deployment to change. It is nil if that is a copy which is yet to be made.
	current *appsv1.Deployment
	*adoptOptions
}

func adopt(ctx context.Context, a *cli.App, name string, options *adoptOptions) error {
	if err := a.Connect(); err != nil {
		return err
	}
	change, err := newPoolChange(ctx, a, name, options)
	if err != nil {
		return err
	}
	var served *application
	if options.serve {
		served, err = planServing(ctx, a, change)
		if err != nil {
			return clierr.WithHint(err, nothingChanged)
		}
	}
	planned, notes, err := change.plan(ctx, a)
	if err != nil {
		return err
	}
	if err := showEffects(ctx, a, options.write, planned, notes, served); err != nil {
		return err
	}

	var changes []cluster.Change
	save := func(ctx context.Context, mode cluster.DryRun) error {
		saved, err := change.save(ctx, a, mode, planned.DeepCopy())
		changes = []cluster.Change{saved}
		return err
	}
	if served == nil {
		err = clierr.WithHint(save(ctx, options.write.DryRun), nothingChanged)
	} else {
		err = served.saveWith(ctx, a, options.write.WriteOptions, save)
	}
	if err != nil {
		return err
	}
	if served != nil {
		changes = append(changes, served.changes...)
	}
	if err := a.PrintChanges(options.write, changes...); err != nil {
		return err
	}
	return awaitAdoption(ctx, a, change, changes[0].Object.(*appsv1.Deployment), served)
}

func awaitAdoption(ctx context.Context, a *cli.App, change *poolChange, saved *appsv1.Deployment, served *application) error {
	release := a.Suggest("env release %s", saved.Name)
	if err := deploy.Await(ctx, a.Connection, change.write.WriteOptions, saved); err != nil {
		return clierr.WithHint(err, "The change was saved. To undo it, run %s.", release)
	}
	if served != nil {
		if err := deploy.AwaitFunction(ctx, a.Connection, change.write.WriteOptions, served.function, served.route); err != nil {
			return clierr.WithHint(err, "The change was saved. Run this command again with --command or --port, or undo it with %s.", release)
		}
	}
	if change.write.DryRun == cluster.DryRunNone {
		fmt.Fprintf(a.Stderr, "To undo this, run %s.\n", release)
	}
	return nil
}

func newPoolChange(ctx context.Context, a *cli.App, name string, options *adoptOptions) (*poolChange, error) {
	app := &appsv1.Deployment{}
	if err := a.Get(ctx, "Deployment", name, app); apierrors.IsNotFound(err) {
		return nil, clierr.WithHint(err, "To make a new pool, use %s.", a.Suggest("env create %s --image IMAGE", name))
	} else if err != nil {
		return nil, err
	}
	sibling, err := find[appsv1.Deployment](ctx, a, name+pool.CopySuffix)
	if err != nil {
		return nil, err
	}
	change := &poolChange{app: app, current: app, adoptOptions: options}
	if options.copy {
		if err := cli.CheckLabelValue("the copy's name", name+pool.CopySuffix); err != nil {
			return nil, err
		}
		switch {
		case sibling != nil && !pool.IsCopy(sibling):
			return nil, clierr.WithHint(fmt.Errorf("a Deployment named %q already exists, and is not a copy of %s", sibling.Name, name), nothingChanged)
		case sibling != nil && !options.serve:
			return nil, clierr.WithHint(fmt.Errorf("the copy %s already exists", sibling.Name),
				"%s Edit that Deployment, or remove it with %s.", nothingChanged, a.Suggest("env release %s", sibling.Name))
		}
		change.current = sibling
	}
	options.marks.Environment = cmp.Or(options.marks.Environment, pool.EnvironmentOf(cmp.Or(change.current, app)), name)
	if options.serve {
		// The functions that the environment already has may get a pod of either Deployment.
		for _, d := range []*appsv1.Deployment{change.current, app, sibling} {
			if d != nil && (d == change.current || pool.EnvironmentOf(d) == options.marks.Environment) {
				options.marks.Runtime = cmp.Or(options.marks.Runtime, d.Annotations[api.AnnotationRuntime], d.Spec.Template.Annotations[api.AnnotationRuntime])
			}
		}
		options.marks.Runtime = cmp.Or(options.marks.Runtime, api.RuntimeExec)
	}
	return change, cli.CheckLabelValue("the environment", options.marks.Environment)
}

// plan returns the pool as it will be saved, and notes on how a new copy differs from its application.
func (c *poolChange) plan(ctx context.Context, a *cli.App) (*appsv1.Deployment, []string, error) {
	if c.current == nil {
		return pool.Copy(ctx, a.Client, c.app, c.marks, c.replicas)
	}
	planned := c.current.DeepCopy()
	c.mark(planned)
	return planned, nil, nil
}

func (c *poolChange) mark(deployment *appsv1.Deployment) {
	if !c.copy {
		// On the Deployment's own metadata, the marks are for the webhook to carry
		// into the template, and to take out again when they are removed.
		c.marks.ApplyTo(&deployment.ObjectMeta)
		return
	}
	c.marks.ApplyTo(&deployment.Spec.Template.ObjectMeta)
	cli.SetIfGiven(c.flags, "replicas", &deployment.Spec.Replicas, new(c.replicas))
}

func (c *poolChange) save(ctx context.Context, a *cli.App, mode cluster.DryRun, planned *appsv1.Deployment) (cluster.Change, error) {
	if c.current == nil {
		return cluster.Change{Object: planned, Verb: cluster.Created}, a.Create(ctx, mode, planned)
	}
	deployment := &appsv1.Deployment{ObjectMeta: a.ObjectMeta(planned.Name)}
	result, err := a.Edit(ctx, mode, deployment, func() error {
		c.mark(deployment)
		return nil
	})
	if result.Verb == cluster.Updated && !c.copy {
		result.Verb = "adopted"
	}
	return result, err
}

// admit returns deployment as the webhook would save it.
func admit(deployment *appsv1.Deployment) (*appsv1.Deployment, error) {
	admitted, err := pool.Admit(deployment)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be a pool: %w", cluster.Ref(deployment), err)
	}
	return admitted, nil
}

// showEffects says what it means for deployment to be a pool. The webhook will
// say the same in its warnings, which are then not printed again.
func showEffects(ctx context.Context, a *cli.App, flags cli.WriteFlags, deployment *appsv1.Deployment, notes []string, served *application) error {
	admitted, err := admit(deployment)
	if err != nil {
		return clierr.WithHint(err, nothingChanged)
	}
	effects, err := adoption.Inspect(ctx, a.Client, admitted)
	if err != nil {
		a.Warn("there may be more effects than those shown: " + err.Error())
	}
	const isolated = "a NetworkPolicy will admit only Simmer to its pods; any other caller, such as a metrics scraper, needs a policy of your own"
	show := func(heading string, effects []string) {
		out := a.Stdout
		if flags.Output != "" {
			out = a.Stderr // standard output is for the objects alone
		}
		fmt.Fprintln(out, heading)
		for _, effect := range effects {
			fmt.Fprintln(out, "  -", effect)
			a.SkipWarning(effect)
		}
	}
	show(fmt.Sprintf("Deployment %s becomes the pool of environment %s.", deployment.Name, pool.EnvironmentOf(admitted)),
		slices.Concat(notes, effects, []string{isolated}))
	if served != nil {
		show(fmt.Sprintf("Its application becomes the function %s.", served.function.Name), served.effects)
	}
	return nil
}
