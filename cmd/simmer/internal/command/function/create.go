package function

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command/route"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/cmd/simmer/internal/project"
	"simmer.dev/simmer/runtimes"
)

// Options are the flags of function create and function update.
type Options struct {
	function functionFlags
	route    route.Flags
	write    cli.WriteFlags
}

func (o *Options) addTo(cmd *cobra.Command) {
	o.function.addTo(cmd)
	o.route.AddTo(cmd, "route")
	o.write.AddTo(cmd)
}

// AddSettingsTo adds the flags of function create, except those for the source and for dry runs, output
// and waiting. Create and Update then do not wait. The caller sets --code in the set that it returns.
func (o *Options) AddSettingsTo(cmd *cobra.Command) *pflag.FlagSet {
	all := &cobra.Command{}
	o.function.addTo(all)
	o.route.AddTo(all, "route")
	o.write.DryRun, o.write.WaitTimeout = cluster.DryRunNone, cluster.DefaultWaitTimeout
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		if !isSourceFlag(flag.Name) {
			cmd.Flags().AddFlag(flag)
		}
	})
	return o.function.set
}

func newCreateCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --env ENVIRONMENT --code PATH",
		Short: "Create a function, and a route to it",
		Long: `Create a function and, with --route or --prefix, a route of the same name that
is deleted with it. The command returns once the code has loaded and a call would
be served.`,
		Example: `  # One file, served at /hello
  simmer function create hello --env python --code hello.py --route /hello

  # A folder that serves everything below /shop, and is always loaded
  simmer fn create shop --env node --code ./shop --prefix /shop --min-instances 1

  # A folder of a repository, built and deployed again at each commit
  simmer fn create shop --env python --git https://git.example/team/shop.git --source-path api

  # A server that is in the pool's image, with no source
  simmer fn create docs --env web --command 'httpd -f -p $PORT -h /www' --prefix /docs

  # Manifests for GitOps, with no cluster
  simmer fn create hello --env python --code hello.py --route /hello --dry-run=client -o yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options Options
	options.addTo(cmd)
	return cli.WithName(cmd, func(cmd *cobra.Command, name string) error {
		remote, required := &options.function.remote, []string{"env"}
		if strings.TrimSpace(options.function.entry.run) == "" {
			required = append(required, remote.kind())
		}
		if err := cmp.Or(cli.Required(cmd.Flags(), required...), remote.check(&v1alpha1.Source{})); err != nil {
			return err
		}
		if err := cli.CheckLabelValue("the name", name); err != nil {
			return err
		}
		return createAndWait(cmd.Context(), a, name, &options)
	})
}

func createAndWait(ctx context.Context, a *cli.App, name string, options *Options) error {
	fn, route, err := Create(ctx, a, name, options)
	if err != nil {
		return err
	}
	warnOfOtherLanguage(ctx, a, options)
	created := "The function and its route were created"
	if route == nil {
		created = "The function was created"
	}
	if err := deploy.AwaitFunction(ctx, a.Connection, options.write.WriteOptions, fn, route); err != nil {
		return clierr.WithHint(err, "%s. Change it with %s, or remove it with %s.",
			created, a.Suggest("function update %s", name), a.Suggest("function delete %s", name))
	}
	noteUnloaded(a, options.write, fn)
	return nil
}

// noteUnloaded keeps the success of a lazy deploy from passing for a test of the code.
func noteUnloaded(a *cli.App, flags cli.WriteFlags, fn *v1alpha1.Function) {
	loaded := fn.Status.LastLoadedRevision != "" && fn.Status.LastLoadedRevision == fn.Status.LatestRevision
	if fn.Spec.Lazy && !loaded && flags.DryRun == cluster.DryRunNone {
		fmt.Fprintf(a.Stderr, "Function %s is lazy, so its code has not been loaded yet.\n", fn.Name)
	}
}

// warnOfOtherLanguage names a slip that would otherwise show only as a failed load.
func warnOfOtherLanguage(ctx context.Context, a *cli.App, options *Options) {
	flags := &options.function
	if flags.code == "" || options.write.DryRun == cluster.DryRunClient {
		return
	}
	// Whatever cannot be learned gives no warning.
	language, _ := project.Runtime(ctx, flags.code)
	if runtime, _ := runtimes.Lookup(language); !runtime.Interpreted() {
		return
	}
	pools, _ := pool.List(ctx, a.Client, a.Namespace)
	for _, p := range pools {
		if p.Environment != flags.environment || len(p.Runtimes) != 1 {
			continue
		}
		if other, _ := runtimes.Lookup(p.Runtimes[0]); other.Interpreted() && other.Name != language {
			a.Warn(fmt.Sprintf("%s looks like code for the %s runtime, but environment %s has the %s runtime", flags.code, language, p.Environment, other.Name))
		}
	}
}

// Create saves a new function and does not wait for it. It returns what it created, even if it then fails to send the code.
func Create(ctx context.Context, a *cli.App, name string, options *Options) (*v1alpha1.Function, *v1alpha1.Route, error) {
	warnings, err := options.function.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := packForManifest(ctx, a, options, nil); err != nil {
		return nil, nil, err
	}
	defer options.function.local.Close()
	a.Warn(warnings...)
	if err := a.ConnectToCreate(options.write.DryRun); err != nil {
		return nil, nil, err
	}
	fn := &v1alpha1.Function{ObjectMeta: a.ObjectMeta(name)}
	options.function.applyTo(&fn.Spec)
	changes := []cluster.Change{{Object: fn, Verb: cluster.Created}}

	var route *v1alpha1.Route
	if options.route.Given() {
		route = &v1alpha1.Route{ObjectMeta: a.ObjectMeta(name), Spec: v1alpha1.RouteSpec{Function: name}}
		if err := options.route.ApplyTo(&route.Spec); err != nil {
			return nil, nil, err
		}
		changes = append(changes, cluster.Change{Object: route, Verb: cluster.Created})
	}

	if err := deploy.CreateFunction(ctx, a.Connection, options.write.DryRun, fn, route); err != nil {
		return nil, nil, err
	}
	if err := a.PrintChanges(options.write, changes...); err != nil {
		return fn, route, err
	}
	return fn, route, sendCode(ctx, a, options, fn)
}
