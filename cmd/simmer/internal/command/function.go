package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/internal/source/prepare"
)

func (a *app) functionCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "function",
		Aliases: []string{"fn", "functions"},
		Short:   "Create, change and call functions",
		Example: `  simmer function create hello --env python --code hello.py --route /hello
  simmer fn invoke hello`,
	},
		a.functionCreateCommand(), a.functionUpdateCommand(), a.functionListCommand(), a.functionDescribeCommand(), a.functionDeleteCommand(),
		a.functionInvokeCommand(), a.logsCommand(), a.functionHistoryCommand(), a.functionRollbackCommand())
}

func (a *app) getFunction(ctx context.Context, name string) (*v1alpha1.Function, error) {
	var fn v1alpha1.Function
	err := a.get(ctx, "Function", name, &fn)
	return &fn, err
}

// routesTo lists the routes that lead to a function, by name.
func (a *app) routesTo(ctx context.Context, function string) ([]v1alpha1.Route, error) {
	var routes v1alpha1.RouteList
	if err := a.client.List(ctx, &routes, client.InNamespace(a.namespace)); err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	return slices.DeleteFunc(routes.Items, func(route v1alpha1.Route) bool { return !slices.Contains(route.Spec.Functions(), function) }), nil
}

// awaitFunction waits until fn, as it was just saved, and its routes are ready
// for calls. Of the routes, only the one saved with it can fail the command.
func (a *app) awaitFunction(ctx context.Context, flags writeFlags, fn *v1alpha1.Function, saved *v1alpha1.Route) error {
	if !flags.shouldWait() {
		return nil
	}
	if flags.waitTimeout == defaultWaitTimeout && prepare.Needed(&fn.Spec) {
		flags.waitTimeout += prepare.BuildTimeout(fn.Spec.Build)
	}
	ctx, cancel := context.WithTimeout(ctx, flags.waitTimeout)
	defer cancel()

	generation, log := fn.Generation, &buildLog{app: a}
	last, err := a.await(ctx, "function "+fn.Name, func(ctx context.Context) (state, error) {
		err := a.client.Get(ctx, client.ObjectKeyFromObject(fn), fn)
		log.follow(ctx, fn)
		return log.trim(stateOf(fn.Status.Conditions, fn.Status.ObservedGeneration, generation,
			api.ReasonAwaitingUpload, api.ReasonFetching, api.ReasonBuilding, api.ReasonStoreUnavailable,
			api.ReasonLoading, api.ReasonUpdating, api.ReasonPoolNotReady,
			api.ReasonLoadInterrupted, api.ReasonInstanceUnreachable)), err
	})
	if err != nil {
		return a.explainFunction(ctx, err, fn, last.reason)
	}
	if isolated := meta.FindStatusCondition(fn.Status.Conditions, v1alpha1.ConditionIsolated); isolated != nil && isolated.Status == metav1.ConditionFalse {
		a.warn(fmt.Sprintf("function %s is not isolated: %s", fn.Name, isolated.Message))
	}

	routes, err := a.routesTo(ctx, fn.Name)
	if err != nil {
		return err
	}
	for _, route := range routes {
		err := a.awaitRoute(ctx, &route, routeOnItsWay)
		switch {
		case err == nil:
		case exitCodeOf(err) == exitNotReady && (saved == nil || saved.Name != route.Name):
			a.warn(err.Error())
		default:
			return err
		}
	}
	return nil
}

// explainFunction adds to err what else the user should know about a function
// that is not ready.
func (a *app) explainFunction(ctx context.Context, err error, fn *v1alpha1.Function, reason api.Reason) error {
	if reason == api.ReasonEnvironmentNotFound {
		err = a.withEnvironments(ctx, err)
	}
	if serving := fn.Status.Revision; serving != "" && serving != fn.Status.LatestRevision {
		err = withHint(err, "The old revision %s still serves. To restore its spec, run %s.",
			serving, a.suggest("function rollback %s --to %s", fn.Name, serving))
	}
	return err
}

// withEnvironments adds to err the environments that do exist, if the user may
// list them.
func (a *app) withEnvironments(ctx context.Context, err error) error {
	pools, listErr := pool.List(ctx, a.client, a.namespace)
	if listErr != nil {
		return err
	}
	if len(pools) == 0 {
		return withHint(err, "Namespace %s has no environments. Make one with %s.",
			a.namespace, a.suggest("env create NAME --image IMAGE --runtime RUNTIME"))
	}
	names := make([]string, len(pools))
	for i, p := range pools {
		names[i] = p.Environment
	}
	return withHint(err, "Environments in namespace %s: %s.", a.namespace, strings.Join(names, ", "))
}
