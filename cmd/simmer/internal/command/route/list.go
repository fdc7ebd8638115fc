package route

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/inspect"
)

func newListCommand(a *cli.App) *cobra.Command {
	return a.WithList(&cobra.Command{
		Short: "List routes",
		Example: `  simmer route list

  # In every namespace, with the cause of any conflict
  simmer route list -A -o wide`,
	}, "Route", cli.Listing{
		Columns:     []string{"NAME", "METHODS", "HOST", "PATH", "FUNCTION", "GUARDS", "READY", "REASON", "AGE"},
		WideColumns: []string{"MESSAGE"},
	}, cli.RowsOf(routeCells))
}

func routeCells(route *v1alpha1.Route) []any {
	ready, reason, message := cluster.Readiness(route.Status.Conditions, route.Status.ObservedGeneration, route.Generation)
	return append(SpecCells(route), ready, reason, cli.Age(route.CreationTimestamp), message)
}

// SpecCells gives the cells of a table from NAME to GUARDS.
func SpecCells(route *v1alpha1.Route) []any {
	spec := &route.Spec
	return []any{route.Name, inspect.MethodsOf(spec), cmp.Or(spec.Host, "*"), inspect.PathOf(spec), targetsOf(spec), guardsOf(spec)}
}

// targetsOf shows a route's function, or its targets as old=90,new=10+header.
func targetsOf(spec *v1alpha1.RouteSpec) string {
	targets := make([]string, len(spec.Targets))
	for i, target := range spec.Targets {
		targets[i] = fmt.Sprintf("%s=%d", target.Function, target.Weight)
		if len(target.Headers) > 0 {
			targets[i] += "+header"
		}
	}
	return cmp.Or(spec.Function, strings.Join(targets, ","))
}

// guardsOf shows what limits a route's callers, as internal,apikey,cors,100/1m.
func guardsOf(spec *v1alpha1.RouteSpec) string {
	var guards []string
	if spec.Internal {
		guards = append(guards, "internal")
	}
	switch auth := cmp.Or(spec.Auth, &v1alpha1.RouteAuth{}); {
	case auth.APIKey != nil:
		guards = append(guards, "apikey")
	case auth.JWT != nil:
		guards = append(guards, "jwt")
	case auth.HMAC != nil:
		guards = append(guards, "hmac")
	}
	if spec.CORS != nil {
		guards = append(guards, "cors")
	}
	if limit := spec.RateLimit; limit != nil {
		period := "1s"
		if limit.Per != nil {
			period = strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(limit.Per.Duration.String())
		}
		guards = append(guards, fmt.Sprintf("%d/%s", limit.Requests, period))
	}
	return strings.Join(guards, ",")
}
