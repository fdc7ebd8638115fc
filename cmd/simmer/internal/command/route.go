package command

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

func (a *app) routeCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "route",
		Aliases: []string{"routes"},
		Short:   "Send HTTP requests to functions",
		Example: `  simmer route create users --function users --path '/users/{id}' --method GET
  simmer route list`,
	}, a.routeCreateCommand(), a.routeListCommand(), a.routeDeleteCommand())
}

func (a *app) routeDeleteCommand() *cobra.Command {
	return a.withDelete(&cobra.Command{
		Short:   "Delete routes, and leave their functions",
		Example: "  simmer route delete hello",
	}, "Route", a.deleteAndPrint)
}

// routeFlags are the flags that set a Route's spec.
type routeFlags struct {
	set *pflag.FlagSet
	// pathFlag is the name of the flag for spec.path.
	pathFlag string

	path, prefix, host string
	keepPrefix, async  bool
	methods            []string
}

func (f *routeFlags) addTo(cmd *cobra.Command, pathFlag string) {
	f.set, f.pathFlag = pflag.NewFlagSet("route", pflag.ContinueOnError), pathFlag
	f.set.StringVar(&f.path, pathFlag, "", "Serve this path, which may hold {name} or {name:regexp}")
	f.set.StringVar(&f.prefix, "prefix", "", "Serve this path and everything below it")
	f.set.BoolVar(&f.keepPrefix, "keep-prefix", false, "Let the function see the prefix as part of the path")
	f.set.StringVar(&f.host, "host", "", "Serve only this host name")
	f.set.StringSliceVar(&f.methods, "method", nil, "Serve only these HTTP methods")
	f.set.BoolVar(&f.async, "async", false, "Let callers who are not authenticated store a call with Prefer: respond-async")
	cmd.Flags().AddFlagSet(f.set)
}

// applyTo sets the fields whose flags were given, and checks the result as the
// webhook would.
func (f *routeFlags) applyTo(spec *v1alpha1.RouteSpec) error {
	switch {
	case f.path != "" && f.prefix != "":
		return usagef("give only one of --%s and --prefix", f.pathFlag)
	case f.path != "":
		spec.Path, spec.Prefix, spec.KeepPrefix = f.path, "", false
	case f.prefix != "":
		spec.Path, spec.Prefix = "", f.prefix
	case spec.Path == "" && spec.Prefix == "", f.set.Changed(f.pathFlag), f.set.Changed("prefix"):
		return usagef("a route needs a path: give --%s or --prefix", f.pathFlag)
	}
	var methods []string
	for _, method := range f.methods {
		method = strings.ToUpper(strings.TrimSpace(method))
		if !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	setIfGiven(f.set, "method", &spec.Methods, methods)
	setIfGiven(f.set, "keep-prefix", &spec.KeepPrefix, f.keepPrefix)
	setIfGiven(f.set, "host", &spec.Host, f.host)
	setIfGiven(f.set, "async", &spec.Async, f.async)
	if _, problems := routepath.Compile(spec); len(problems) > 0 {
		return usagef("invalid route: %w", problems.ToAggregate())
	}
	return nil
}

// routeOnItsWay holds the reasons that a route to an existing function shows
// while the routers catch up.
var routeOnItsWay = []api.Reason{api.ReasonUpdating, api.ReasonFunctionNotFound}

// whileCatchingUp returns the reasons that will pass for an object that calls these functions.
func (a *app) whileCatchingUp(ctx context.Context, functions ...string) []api.Reason {
	for _, name := range functions {
		if apierrors.IsNotFound(a.client.Get(ctx, a.key(name), &v1alpha1.Function{})) {
			return []api.Reason{api.ReasonUpdating}
		}
	}
	return slices.Clone(routeOnItsWay)
}

// awaitRoute waits until every router serves route, as it was just read or saved.
func (a *app) awaitRoute(ctx context.Context, route *v1alpha1.Route, passing []api.Reason) error {
	generation := route.Generation
	_, err := a.await(ctx, "route "+route.Name, func(ctx context.Context) (state, error) {
		err := a.client.Get(ctx, client.ObjectKeyFromObject(route), route)
		return stateOf(route.Status.Conditions, route.Status.ObservedGeneration, generation, passing...), err
	})
	if ready := meta.FindStatusCondition(route.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Message == routepath.Shadowed {
		a.warn("route " + route.Name + ": " + ready.Message)
	}
	return err
}
