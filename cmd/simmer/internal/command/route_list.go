package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) routeListCommand() *cobra.Command {
	return a.withList(&cobra.Command{
		Short: "List routes",
		Example: `  simmer route list

  # In every namespace, with the cause of any conflict
  simmer route list -A -o wide`,
	}, "Route", listing{
		columns:     []string{"NAME", "METHODS", "HOST", "PATH", "FUNCTION", "GUARDS", "READY", "REASON", "AGE"},
		wideColumns: []string{"MESSAGE"},
	}, rowsOf(a, routeCells))
}

func routeCells(route *v1alpha1.Route) []any {
	ready, reason, message := readiness(route.Status.Conditions, route.Status.ObservedGeneration, route.Generation)
	return []any{
		route.Name, methodsOf(&route.Spec), cmp.Or(route.Spec.Host, "*"), pathOf(&route.Spec),
		targetsOf(&route.Spec), guardsOf(&route.Spec), ready, reason, age(route.CreationTimestamp), message,
	}
}

func methodsOf(spec *v1alpha1.RouteSpec) string {
	return cmp.Or(strings.Join(spec.Methods, ","), "*")
}

// pathOf shows a route's path, or its prefix as /prefix/*.
func pathOf(spec *v1alpha1.RouteSpec) string {
	return cmp.Or(spec.Path, strings.TrimSuffix(spec.Prefix, "/")+"/*")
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
