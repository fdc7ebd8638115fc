package deploy

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/migrate"
)

// ApplyMigration creates what does not exist, and changes nothing that does. So it
// can be run again after a failure, and it never takes over an application that
// has an environment's name. It calls saved with each change as it is made.
func ApplyMigration(ctx context.Context, c *cluster.Connection, options cluster.WriteOptions, result migrate.Result, saved func(cluster.Change)) ([]cluster.Change, error) {
	changes := make([]cluster.Change, len(result.Objects))
	var errs []error
	for i, object := range result.Objects {
		verb, err := planMigration(ctx, c, options.DryRun, object)
		if meta.IsNoMatchError(err) && object.GetObjectKind().GroupVersionKind().GroupVersion() == migrate.KEDA {
			err = errors.New("KEDA is not installed on this cluster; install it, or leave the queue's trigger out")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s in namespace %s: %w", cluster.Ref(object), object.GetNamespace(), err))
		}
		changes[i] = cluster.Change{Object: object, Verb: verb}
	}
	if len(errs) > 0 {
		return nil, clierr.WithHint(errors.Join(errs...), "Nothing was created.")
	}
	if options.DryRun != cluster.DryRunNone {
		return changes, nil
	}

	// A Route takes requests away from Fission, so it waits for its function. An event
	// must find its route too.
	var backends, routes, callers []cluster.Change
	for _, next := range changes {
		if _, ok := next.Object.(*v1alpha1.Route); ok {
			routes = append(routes, next)
		} else if result.Calls(next.Object) {
			callers = append(callers, next)
		} else {
			backends = append(backends, next)
		}
	}
	const again = "Mend that, and run the same command again to go on."
	if err := saveMigration(ctx, c, options, result, backends, saved); err != nil {
		return nil, clierr.WithHint(err, "No route was created. %s", again)
	}
	for _, stage := range [][]cluster.Change{routes, callers} {
		if err := saveMigration(ctx, c, options, result, stage, saved); err != nil {
			return nil, clierr.WithHint(err, again)
		}
	}
	return changes, nil
}

// planMigration has the server check an object, and returns what saving it will do.
func planMigration(ctx context.Context, c *cluster.Connection, mode cluster.DryRun, object client.Object) (verb string, err error) {
	if mode == cluster.DryRunClient {
		return cluster.Created, nil
	}
	if mode == cluster.DryRunNone {
		ctx = cluster.WithoutWarnings(ctx) // They come with the real write.
	}
	err = c.Create(ctx, cluster.DryRunServer, object.DeepCopyObject().(client.Object))
	if !apierrors.IsAlreadyExists(err) {
		return cluster.Created, err
	}
	kind, err := apiutil.GVKForObject(object, cluster.Scheme)
	if err != nil {
		return "", err
	}
	existing := &unstructured.Unstructured{}
	existing.SetGroupVersionKind(kind)
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
		return "", err
	}
	if same, err := hasSpecOf(existing, object); err != nil || same {
		return cluster.Unchanged, err
	}
	return "", errors.New("it exists with another spec; delete or rename it, or edit the manifests and use kubectl apply")
}

// hasSpecOf reports whether existing has all that wanted sets, whatever the server added.
func hasSpecOf(existing *unstructured.Unstructured, wanted runtime.Object) (bool, error) {
	want, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted.DeepCopyObject())
	if err != nil {
		return false, err
	}
	// A pool may have been scaled since, by hand or while calls waited.
	if spec, ok := want["spec"].(map[string]any); ok {
		delete(spec, "replicas")
	}
	// A Role and its binding have no spec, so all the rest is compared.
	delete(want, "metadata")
	delete(want, "status")
	return equality.Semantic.DeepDerivative(want, existing.Object), nil
}

// saveMigration makes the changes, and then waits for them all.
func saveMigration(ctx context.Context, c *cluster.Connection, options cluster.WriteOptions, result migrate.Result, changes []cluster.Change, saved func(cluster.Change)) error {
	for _, next := range changes {
		var err error
		if next.Verb == cluster.Created {
			err = c.Create(ctx, cluster.DryRunNone, next.Object)
		} else {
			err = c.Client.Get(ctx, client.ObjectKeyFromObject(next.Object), next.Object)
		}
		if file := result.Upload(next.Object); file != "" && err == nil {
			err = Upload(ctx, c, next.Object.(*v1alpha1.Function), file, options.WaitTimeout)
		}
		if err != nil {
			return fmt.Errorf("%s in namespace %s: %w", cluster.Ref(next.Object), next.Object.GetNamespace(), err)
		}
		saved(next)
	}
	if !options.ShouldWait() {
		return nil
	}
	for _, next := range changes {
		if err := awaitMigrated(ctx, c.In(next.Object.GetNamespace()), options, next.Object); err != nil {
			return err
		}
	}
	return nil
}

// awaitMigrated gives the function of a route until the deadline to appear, since it may be saved apart from it.
func awaitMigrated(ctx context.Context, c *cluster.Connection, options cluster.WriteOptions, object client.Object) error {
	route, ok := object.(*v1alpha1.Route)
	if !ok {
		return Await(ctx, c, options, object)
	}
	ctx, cancel := context.WithTimeout(ctx, options.WaitTimeout)
	defer cancel()
	return awaitRoute(ctx, c, route, RouteTransientReasons)
}
