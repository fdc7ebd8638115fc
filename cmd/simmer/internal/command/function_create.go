package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/cmd/simmer/internal/project"
)

// functionOptions are the flags of function create and function update.
type functionOptions struct {
	function functionFlags
	route    routeFlags
	write    writeFlags
}

func (o *functionOptions) addTo(cmd *cobra.Command) {
	o.function.addTo(cmd)
	o.route.addTo(cmd, "route")
	o.write.addTo(cmd)
}

func (a *app) functionCreateCommand() *cobra.Command {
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

  # Manifests for GitOps, with no cluster
  simmer fn create hello --env python --code hello.py --route /hello --dry-run=client -o yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options functionOptions
	options.addTo(cmd)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		remote := &options.function.remote
		if err := cmp.Or(required(cmd.Flags(), "env", remote.kind()), remote.check(&v1alpha1.Source{})); err != nil {
			return err
		}
		if err := checkLabelValue("the name", name); err != nil {
			return err
		}
		return a.createFunction(cmd.Context(), name, &options)
	})
}

func (a *app) createFunction(ctx context.Context, name string, options *functionOptions) error {
	fn, route, err := a.saveNewFunction(ctx, name, options)
	if err != nil {
		return err
	}
	a.warnOfOtherLanguage(ctx, options)
	created := "The function and its route were created"
	if route == nil {
		created = "The function was created"
	}
	if err := a.awaitFunction(ctx, options.write, fn, route); err != nil {
		return withHint(err, "%s. Change it with %s, or remove it with %s.",
			created, a.suggest("function update %s", name), a.suggest("function delete %s", name))
	}
	a.noteUnloaded(options.write, fn)
	return nil
}

// noteUnloaded keeps the success of a lazy deploy from passing for a test of the code.
func (a *app) noteUnloaded(flags writeFlags, fn *v1alpha1.Function) {
	loaded := fn.Status.LastLoadedRevision != "" && fn.Status.LastLoadedRevision == fn.Status.LatestRevision
	if fn.Spec.Lazy && !loaded && flags.dryRun == dryRunNone {
		fmt.Fprintf(a.stderr, "Function %s is lazy, so its code has not been loaded yet.\n", fn.Name)
	}
}

// warnOfOtherLanguage names a slip that would otherwise show only as a failed load.
func (a *app) warnOfOtherLanguage(ctx context.Context, options *functionOptions) {
	flags := &options.function
	if flags.code == "" || options.write.dryRun == dryRunClient {
		return
	}
	// Whatever cannot be learned gives no warning.
	language, _ := project.Runtime(ctx, flags.code)
	other, known := map[string]string{api.RuntimePython: api.RuntimeNode, api.RuntimeNode: api.RuntimePython}[language]
	if !known {
		return
	}
	pools, _ := pool.List(ctx, a.client, a.namespace)
	for _, p := range pools {
		if p.Environment == flags.environment && slices.Equal(p.Runtimes, []string{other}) {
			a.warn(fmt.Sprintf("%s looks like code for the %s runtime, but environment %s has the %s runtime", flags.code, language, p.Environment, other))
		}
	}
}

// saveNewFunction returns what it created, even if it then fails to send the code.
func (a *app) saveNewFunction(ctx context.Context, name string, options *functionOptions) (*v1alpha1.Function, *v1alpha1.Route, error) {
	warnings, err := options.function.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := a.packForManifest(ctx, options, nil); err != nil {
		return nil, nil, err
	}
	defer options.function.local.Close()
	a.warn(warnings...)
	if err := a.connectToCreate(options.write.dryRun); err != nil {
		return nil, nil, err
	}
	fn := &v1alpha1.Function{ObjectMeta: a.objectMeta(name)}
	options.function.applyTo(&fn.Spec)
	changes := []change{{fn, verbCreated}}

	var route *v1alpha1.Route
	if anyChanged(options.route.set) {
		route = &v1alpha1.Route{ObjectMeta: a.objectMeta(name), Spec: v1alpha1.RouteSpec{Function: name}}
		if err := options.route.applyTo(&route.Spec); err != nil {
			return nil, nil, err
		}
		changes = append(changes, change{route, verbCreated})
	}

	if err := a.createTogether(ctx, options.write.dryRun, fn, route); err != nil {
		return nil, nil, err
	}
	if err := a.printChanges(options.write, changes...); err != nil {
		return fn, route, err
	}
	return fn, route, a.sendCode(ctx, options, fn)
}

// createTogether creates fn and its route, if it has one, or neither.
func (a *app) createTogether(ctx context.Context, mode dryRun, fn *v1alpha1.Function, route *v1alpha1.Route) error {
	const nothing = "Nothing was created."
	err := rehearse(ctx, mode, func(ctx context.Context, mode dryRun) error {
		if route == nil {
			return nil
		}
		return a.create(ctx, mode, route.DeepCopy())
	})
	if err == nil {
		err = a.create(ctx, mode, fn)
	}
	// If the route is in the way, its function most likely is too.
	if apierrors.IsAlreadyExists(err) && a.client.Get(ctx, a.key(fn.Name), &v1alpha1.Function{}) == nil {
		return withHint(fmt.Errorf("function %q already exists", fn.Name),
			"%s To change it, use %s.", nothing, a.suggest("function update %s", fn.Name))
	}
	if err != nil {
		return withHint(err, nothing)
	}
	if route == nil {
		return nil
	}
	err = a.createOwnedRoute(ctx, mode, fn, route)
	if err == nil {
		return nil
	}
	if mode == dryRunNone {
		// The route may have failed because the user interrupted the command.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if undoErr := a.remove(ctx, mode, fn); undoErr != nil {
			return withHint(errors.Join(err, undoErr), "The function was created, but its route was not.")
		}
	}
	return withHint(err, nothing)
}

// createOwnedRoute creates a route that is deleted with fn, as package routeowner describes.
func (a *app) createOwnedRoute(ctx context.Context, mode dryRun, fn *v1alpha1.Function, route *v1alpha1.Route) error {
	// The output of a dry run may be applied later, and a route whose owner's
	// UID does not exist would be deleted at once.
	if mode == dryRunNone {
		if err := controllerutil.SetOwnerReference(fn, route, a.scheme); err != nil {
			return err
		}
	}
	return a.create(ctx, mode, route)
}
