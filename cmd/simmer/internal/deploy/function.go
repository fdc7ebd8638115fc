// Package deploy saves functions with their routes and code, and waits until they,
// and pools and triggers, work.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/source/prepare"
)

// CreateFunction creates fn and its route, if it has one, or neither.
func CreateFunction(ctx context.Context, c *cluster.Connection, mode cluster.DryRun, fn *v1alpha1.Function, route *v1alpha1.Route) error {
	const nothing = "Nothing was created."
	err := cluster.DryRunFirst(ctx, mode, func(ctx context.Context, mode cluster.DryRun) error {
		if route == nil {
			return nil
		}
		return c.Create(ctx, mode, route.DeepCopy())
	})
	if err == nil {
		err = c.Create(ctx, mode, fn)
	}
	// If the route is in the way, its function most likely is too.
	if apierrors.IsAlreadyExists(err) && c.Client.Get(ctx, c.Key(fn.Name), &v1alpha1.Function{}) == nil {
		return clierr.WithHint(fmt.Errorf("function %q already exists", fn.Name),
			"%s To change it, use %s.", nothing, c.Suggest("function update %s", fn.Name))
	}
	if err != nil || route == nil {
		return clierr.WithHint(err, nothing)
	}
	err = CreateOwnedRoute(ctx, c, mode, fn, route)
	if err == nil {
		return nil
	}
	if mode == cluster.DryRunNone {
		// The route may have failed because the user interrupted the command.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if undoErr := c.Delete(ctx, mode, fn); undoErr != nil {
			return clierr.WithHint(errors.Join(err, undoErr), "The function was created, but its route was not.")
		}
	}
	return clierr.WithHint(err, nothing)
}

// CreateOwnedRoute creates a route that is deleted with fn, as package routeowner describes.
func CreateOwnedRoute(ctx context.Context, c *cluster.Connection, mode cluster.DryRun, fn *v1alpha1.Function, route *v1alpha1.Route) error {
	// The output of a dry run may be applied later, and a route whose owner's
	// UID does not exist would be deleted at once.
	if mode == cluster.DryRunNone {
		if err := controllerutil.SetOwnerReference(fn, route, cluster.Scheme); err != nil {
			return err
		}
	}
	return c.Create(ctx, mode, route)
}

// AwaitFunction waits until fn, as it was just saved, and its routes are ready
// for calls. Of the routes, only the one saved with it can fail the command.
func AwaitFunction(ctx context.Context, c *cluster.Connection, options cluster.WriteOptions, fn *v1alpha1.Function, saved *v1alpha1.Route) error {
	if !options.ShouldWait() {
		return nil
	}
	if options.WaitTimeout == cluster.DefaultWaitTimeout && prepare.Needed(&fn.Spec) {
		options.WaitTimeout += prepare.BuildTimeout(fn.Spec.Build)
	}
	ctx, cancel := context.WithTimeout(ctx, options.WaitTimeout)
	defer cancel()

	generation, log := fn.Generation, &buildLog{Connection: c}
	last, err := c.Await(ctx, "function "+fn.Name, func(ctx context.Context) (cluster.State, error) {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(fn), fn)
		log.follow(ctx, fn)
		return log.trim(cluster.StateOf(fn.Status.Conditions, fn.Status.ObservedGeneration, generation, passingReasons(fn)...)), err
	})
	if err != nil {
		return ExplainFunction(ctx, c, err, fn, last.Reason)
	}
	if isolated := meta.FindStatusCondition(fn.Status.Conditions, v1alpha1.ConditionIsolated); isolated != nil && isolated.Status == metav1.ConditionFalse {
		c.Warn(fmt.Sprintf("function %s is not isolated: %s", fn.Name, isolated.Message))
	}

	routes, err := c.RoutesTo(ctx, fn.Name)
	if err != nil {
		return err
	}
	for _, route := range routes {
		err := awaitRoute(ctx, c, &route, RouteTransientReasons)
		switch {
		case err == nil:
		case clierr.CodeOf(err) == clierr.ExitNotReady && (saved == nil || saved.Name != route.Name):
			c.Warn(err.Error())
		default:
			return err
		}
	}
	return nil
}

// ExplainFunction adds to err what else the user should know about a function
// that is not ready.
func ExplainFunction(ctx context.Context, c *cluster.Connection, err error, fn *v1alpha1.Function, reason api.Reason) error {
	if reason == api.ReasonEnvironmentNotFound {
		err = withEnvironments(ctx, c, err)
	}
	if serving := fn.Status.Revision; serving != "" && serving != fn.Status.LatestRevision {
		err = clierr.WithHint(err, "The old revision %s still serves. To restore its spec, run %s.",
			serving, c.Suggest("function rollback %s --to %s", fn.Name, serving))
	}
	return err
}

// withEnvironments adds to err the environments that do exist, if the user may
// list them.
func withEnvironments(ctx context.Context, c *cluster.Connection, err error) error {
	pools, listErr := pool.List(ctx, c.Client, c.Namespace)
	if listErr != nil {
		return err
	}
	if len(pools) == 0 {
		return clierr.WithHint(err, "Namespace %s has no environments. Make one with %s.",
			c.Namespace, c.Suggest("env create NAME --image IMAGE --runtime RUNTIME"))
	}
	names := make([]string, len(pools))
	for i, p := range pools {
		names[i] = p.Environment
	}
	return clierr.WithHint(err, "Environments in namespace %s: %s.", c.Namespace, strings.Join(names, ", "))
}

// passingReasons returns the reasons that are expected to end with no change to fn.
func passingReasons(fn *v1alpha1.Function) []api.Reason {
	reasons := []api.Reason{
		api.ReasonAwaitingUpload, api.ReasonFetching, api.ReasonBuilding, api.ReasonStoreUnavailable,
		api.ReasonLoading, api.ReasonUpdating, api.ReasonPoolNotReady, api.ReasonNodeLost,
		api.ReasonLoadInterrupted, api.ReasonInstanceUnreachable,
	}
	// A Job requests much of a small node's disk, so it may have to wait for another to end.
	if source := fn.Status.Source; source != nil && source.Reason == string(api.ReasonUnschedulable) {
		reasons = append(reasons, api.ReasonUnschedulable)
	}
	return reasons
}
