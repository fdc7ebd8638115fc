package env

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// undoTimeout bounds the removal of what a failed adoption has made.
const undoTimeout = 10 * time.Second

// An application is a Deployment's own program, as a function and its route. Each
// has a UID if an earlier adoption made it.
type application struct {
	function *v1alpha1.Function
	route    *v1alpha1.Route
	effects  []string
	// changes is what the last save did.
	changes []cluster.Change
}

// findApplication returns what an earlier adoption of a Deployment made, or else new objects.
func findApplication(ctx context.Context, a *cli.App, name string) (*application, error) {
	served := &application{function: &v1alpha1.Function{}, route: &v1alpha1.Route{}}
	for _, object := range []client.Object{served.function, served.route} {
		switch err := a.Client.Get(ctx, a.Key(name), object); {
		case client.IgnoreNotFound(err) != nil:
			return nil, err
		case err != nil:
			object.SetNamespace(a.Namespace)
			object.SetName(name)
			object.SetLabels(map[string]string{pool.LabelAdoptedFrom: name})
		case object.GetLabels()[pool.LabelAdoptedFrom] != name:
			return nil, fmt.Errorf("%s already exists, and no adoption made it; delete it, or make it again under another name", cluster.Ref(object))
		}
	}
	return served, nil
}

// saveWith saves the function and its route, and then their pool. The pool is last because
// that stops the application, and only the routers can tell whether they will serve the route.
func (s *application) saveWith(ctx context.Context, a *cli.App, options cluster.WriteOptions, savePool func(context.Context, cluster.DryRun) error) error {
	err := cluster.DryRunFirst(ctx, options.DryRun, func(ctx context.Context, mode cluster.DryRun) error {
		trial := application{function: s.function.DeepCopy(), route: s.route.DeepCopy()}
		return errors.Join(trial.save(ctx, a, mode), savePool(ctx, mode))
	})
	if err != nil {
		return clierr.WithHint(err, nothingChanged)
	}
	err = s.save(ctx, a, options.DryRun)
	if err == nil {
		err = deploy.Await(ctx, a.Connection, options, s.route)
	}
	if err == nil {
		err = savePool(ctx, options.DryRun)
		// With no answer from the server, the application may have stopped, and then needs its function.
		if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered && options.DryRun == cluster.DryRunNone {
			return clierr.WithHint(err, "The Deployment may have been changed. Run this command again, or undo it with %s.",
				a.Suggest("env release %s", s.function.Name))
		}
	}
	switch {
	case err == nil:
		return nil
	case options.DryRun != cluster.DryRunNone:
		return clierr.WithHint(err, nothingChanged)
	default:
		return s.undo(ctx, a, err)
	}
}

func (s *application) save(ctx context.Context, a *cli.App, mode cluster.DryRun) error {
	fn, route := s.function, s.route
	functionSpec, routeSpec := fn.Spec.DeepCopy(), route.Spec.DeepCopy()
	for _, step := range []struct {
		object client.Object
		create func() error
		update func()
	}{
		{fn, func() error { return a.Create(ctx, mode, fn) }, func() { fn.Spec = *functionSpec }},
		{route, func() error { return deploy.CreateOwnedRoute(ctx, a.Connection, mode, fn, route) }, func() { route.Spec = *routeSpec }},
	} {
		change := cluster.Change{Object: step.object, Verb: cluster.Created}
		var err error
		if step.object.GetUID() == "" {
			err = step.create()
		} else {
			change, err = a.Edit(ctx, mode, step.object, func() error {
				step.update()
				return nil
			})
		}
		if err != nil {
			return err
		}
		s.changes = append(s.changes, change)
	}
	return nil
}

// undo deletes what save created, and adds to cause how things stand.
func (s *application) undo(ctx context.Context, a *cli.App, cause error) error {
	// The cause may be that the user interrupted the command.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	outcome := nothingChanged
	for _, change := range s.changes {
		if change.Verb == cluster.Updated {
			outcome = fmt.Sprintf("The Deployment was not changed, but %s was.", cluster.Ref(change.Object))
		}
		if change.Verb != cluster.Created {
			continue
		}
		if err := a.Delete(ctx, cluster.DryRunNone, change.Object); client.IgnoreNotFound(err) != nil {
			return clierr.WithHint(errors.Join(cause, err), "The Deployment was not changed. To remove what was made for it, run %s.",
				a.Suggest("env release %s", s.function.Name))
		}
	}
	// The other exit codes say that the change was saved.
	return clierr.WithHint(clierr.ExitFailure.Wrap(cause), "%s", outcome)
}

// find returns the named object, or nil if there is none.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, a *cli.App, name string) (P, error) {
	object := P(new(T))
	if err := a.Client.Get(ctx, a.Key(name), object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
