package deploy

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/spec/routepath"
)

// Await waits until a pool, Function, Route or Trigger, as it was just read or saved, works.
// For any other object it returns at once.
func Await(ctx context.Context, c *cluster.Connection, options cluster.WriteOptions, object client.Object) error {
	if !options.ShouldWait() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, options.WaitTimeout)
	defer cancel()
	switch object := object.(type) {
	case *appsv1.Deployment:
		return awaitPool(limited, c, object)
	case *v1alpha1.Function:
		return AwaitFunction(ctx, c, options, object, nil) // It allows more time for a build.
	case *v1alpha1.Route:
		return awaitRoute(limited, c, object, transientReasons(limited, c, object.Spec.Functions()...))
	case *v1alpha1.Trigger:
		return awaitTrigger(limited, c, object)
	}
	return nil
}

// awaitPool waits until a pool that should have pods has one to claim.
func awaitPool(ctx context.Context, c *cluster.Connection, deployment *appsv1.Deployment) error {
	if pool.EnvironmentOf(deployment) == "" || ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		return nil
	}
	_, err := c.Await(ctx, "environment "+pool.EnvironmentOf(deployment), func(ctx context.Context) (cluster.State, error) {
		health, err := pool.Check(ctx, c.Client, client.ObjectKeyFromObject(deployment))
		// A cluster autoscaler may yet make room for an unschedulable pod.
		transient := health.Reason == api.ReasonPoolNotReady || health.Reason == api.ReasonUnschedulable
		return cluster.State{Reason: health.Reason, Message: health.Message, Failed: !transient}, err
	})
	return err
}

// RouteTransientReasons holds the reasons that a route to an existing function shows
// while the routers catch up.
var RouteTransientReasons = []api.Reason{api.ReasonUpdating, api.ReasonFunctionNotFound}

// transientReasons returns the reasons that will pass for an object that calls these functions.
func transientReasons(ctx context.Context, c *cluster.Connection, functions ...string) []api.Reason {
	for _, name := range functions {
		if apierrors.IsNotFound(c.Client.Get(ctx, c.Key(name), &v1alpha1.Function{})) {
			return []api.Reason{api.ReasonUpdating}
		}
	}
	return slices.Clone(RouteTransientReasons)
}

// awaitRoute waits until every router serves route.
func awaitRoute(ctx context.Context, c *cluster.Connection, route *v1alpha1.Route, transient []api.Reason) error {
	generation := route.Generation
	_, err := c.Await(ctx, "route "+route.Name, func(ctx context.Context) (cluster.State, error) {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(route), route)
		return cluster.StateOf(route.Status.Conditions, route.Status.ObservedGeneration, generation, transient...), err
	})
	if ready := meta.FindStatusCondition(route.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Message == routepath.Shadowed {
		c.Warn("route " + route.Name + ": " + ready.Message)
	}
	return err
}

// awaitTrigger waits until trigger takes events.
func awaitTrigger(ctx context.Context, c *cluster.Connection, trigger *v1alpha1.Trigger) error {
	transient := append(transientReasons(ctx, c, trigger.Spec.Function), api.ReasonAPIServerUnavailable)
	generation := trigger.Generation
	// A right that was just granted may be refused at first, and the trigger pauses before it asks again.
	slow := *c
	slow.StatusLag *= 5
	_, err := slow.Await(ctx, "trigger "+trigger.Name, func(ctx context.Context) (cluster.State, error) {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(trigger), trigger)
		current := cluster.StateOf(trigger.Status.Conditions, trigger.Status.ObservedGeneration, generation, transient...)
		if current.Reason == api.ReasonSuspended {
			current = cluster.State{Reason: api.ReasonReady} // It is as it was asked to be.
		}
		return current, err
	})
	return err
}
