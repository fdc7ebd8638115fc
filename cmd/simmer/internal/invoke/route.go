package invoke

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/deploy"
	"simmer.dev/simmer/cmd/simmer/internal/inspect"
	"simmer.dev/simmer/internal/spec/routepath"
)

// applyRoute completes request from the first of routes that can carry it, and returns that route's name.
// It returns "" if none is public and leads to one function.
func applyRoute(request *http.Request, routes []v1alpha1.Route, keepMethod bool) (string, error) {
	var mismatches []string
	for _, route := range routes {
		spec := &route.Spec
		if spec.Internal || len(spec.Targets) > 1 {
			continue // A call along a shared route might reach another function.
		}
		if mismatch := mismatchOf(&route, request, keepMethod); mismatch != "" {
			mismatches = append(mismatches, fmt.Sprintf("route %s (%s %s%s) %s", route.Name, inspect.MethodsOf(spec), spec.Host, inspect.PathOf(spec), mismatch))
			continue
		}
		if !allows(spec, request.Method) {
			request.Method = spec.Methods[0]
		}
		request.URL.Path = cmp.Or(request.URL.Path, spec.Path, spec.Prefix)
		request.Host = cmp.Or(request.Host, spec.Host)
		return route.Name, nil
	}
	if len(mismatches) == 0 {
		return "", nil
	}
	return "", fmt.Errorf("no route of the function takes this call:\n  %s", strings.Join(mismatches, "\n  "))
}

// mismatchOf says why route cannot carry request, or returns "".
func mismatchOf(route *v1alpha1.Route, request *http.Request, keepMethod bool) string {
	pattern, problems := routepath.Compile(&route.Spec)
	// The path of a route that lost a conflict leads to some other function.
	status := cluster.StateOf(route.Status.Conditions, route.Status.ObservedGeneration, route.Generation, deploy.RouteTransientReasons...)
	host := (&url.URL{Host: request.Host}).Hostname()
	switch {
	case len(problems) > 0:
		return "is invalid: " + problems.ToAggregate().Error()
	case status.Failed:
		return "is not served: " + status.String()
	case keepMethod && !allows(&route.Spec, request.Method):
		return "does not allow " + request.Method
	case host != "" && route.Spec.Host != "" && !strings.EqualFold(host, route.Spec.Host):
		return "is not for the host " + host
	case request.URL.Path == "" && len(pattern.Params) > 0:
		return "has parameters: give the whole path with --path"
	case request.URL.Path != "" && !matches(pattern, route.Spec.Prefix != "", request.URL):
		return "does not match " + request.URL.Path
	}
	return ""
}

func allows(spec *v1alpha1.RouteSpec, method string) bool {
	return len(spec.Methods) == 0 || slices.Contains(spec.Methods, method)
}

func matches(pattern routepath.Pattern, isPrefix bool, target *url.URL) bool {
	parts := strings.Split(target.EscapedPath(), "/")[1:]
	if len(parts) < len(pattern.Segments) || len(parts) > len(pattern.Segments) && !isPrefix {
		return false
	}
	for i, segment := range pattern.Segments {
		text, err := url.PathUnescape(parts[i])
		if _, ok := segment.Capture(nil, text); err != nil || !ok {
			return false
		}
	}
	return true
}
