package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

// A route is a Route of the output, and the trigger that it was made from.
type route struct {
	*v1alpha1.RouteSpec
	paths routepath.Extent
	doc   *document
}

func (c *converter) httpTrigger(d *document) {
	spec := d.spec
	target := readTarget(spec.child("functionref"))
	out := &v1alpha1.Route{ObjectMeta: d.meta(d.key.Namespace, d.key.Name), Spec: v1alpha1.RouteSpec{
		Host:    spec.text("host"),
		Methods: readMethods(spec),
	}}
	out.Spec.CORS = readCORS(spec.child("corsConfig"), out.Spec.Methods)
	path, prefix, keepPrefix := spec.text("relativeurl"), spec.text("prefix"), spec.flag("keepPrefix")
	if prefix != "" {
		out.Spec.Prefix, out.Spec.KeepPrefix = rooted(prefix), keepPrefix
		if path != "" && path != prefix {
			spec.report(Changed, "relativeurl", "it is left out, since Fission ignores it beside a prefix")
		}
	} else if path != "" {
		out.Spec.Path = rooted(path)
	}
	if spec.flag("createingress") {
		ingress := spec.child("ingressconfig")
		spec.report(Lost, "createingress", "Simmer makes no Ingress; send host %s, path %s to the Service simmer-router, with the same TLS and annotations",
			cmp.Or(ingress.text("host"), out.Spec.Host, "*"), cmp.Or(ingress.text("path"), prefix, path))
	}
	spec.ignore("ingressconfig")
	spec.drop("routeConfig", "Simmer makes no Ingress or HTTPRoute; point your own at the Service simmer-router")
	if mode := spec.text("invocationMode"); mode != "" && mode != "sync" {
		out.Spec.Async = true
		spec.report(Lost, "invocationMode", "a call is %s only if its caller sends Prefer: respond-async", mode)
	}

	// With no Route, a request goes on to the fallback upstream, where it still works.
	pattern := c.setTargets(d, &out.Spec, target)
	if d.skipped != nil {
		return
	}
	made := route{&out.Spec, pattern.Extent(&out.Spec), d}
	for _, other := range c.routes {
		if other.repeats(made) {
			d.report(Check, "", "it matches the same requests as %s, and only one of them can serve; delete the other", other.doc)
		} else if other.conflictsWith(made) {
			d.report(Check, "", "it shares paths with %s, and a path belongs to the first namespace that is served at it, whatever the methods; give each a host or paths of its own", other.doc)
		}
	}
	c.routes = append(c.routes, made)
	c.taken[identity{"Route", d.key}] = true
	c.emit(out)
}

// setTargets points a route at a trigger's functions, or skips the trigger.
func (c *converter) setTargets(d *document, route *v1alpha1.RouteSpec, target target) routepath.Pattern {
	for _, name := range target.names() {
		c.requireFunction(d, name)
		route.Targets = append(route.Targets, v1alpha1.RouteTarget{Function: name, Weight: target.weights[name]})
	}
	if len(route.Targets) == 1 {
		route.Function, route.Targets = target.heaviest(), nil
	}
	pattern, errs := routepath.Compile(route)
	if len(errs) > 0 {
		d.skip("it cannot be a Route: %v", errs.ToAggregate())
	}
	return pattern
}

func readCORS(config fields, methods []string) *v1alpha1.CORS {
	if !config.has("allowOrigins") {
		return nil
	}
	set := func(name string) []string { return sets.List(sets.New(read[[]string](config, name)...)) }
	cors := &v1alpha1.CORS{
		AllowOrigins:     set("allowOrigins"),
		AllowHeaders:     set("allowHeaders"),
		ExposeHeaders:    set("exposeHeaders"),
		AllowCredentials: config.flag("allowCredentials"),
	}
	if config.has("maxAge") {
		cors.MaxAge = read[*metav1.Duration](config, "maxAge")
	}
	if allowed := set("allowMethods"); len(allowed) > 0 && !sets.New(allowed...).HasAll(methods...) {
		config.report(Changed, "allowMethods", "a page may use any of the route's methods")
	}
	if len(cors.AllowHeaders) == 0 {
		config.report(Changed, "allowHeaders", "with none listed, a page may send any header")
	}
	return cors
}

// readMethods joins methods and the older method.
func readMethods(spec fields) []string {
	var methods []string
	for _, method := range append(read[[]string](spec, "methods"), spec.text("method")) {
		method = strings.ToUpper(method)
		if method != "" && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	if len(methods) == 0 {
		return []string{http.MethodGet}
	}
	return methods
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

func (r route) repeats(other route) bool {
	return r.Host == other.Host && r.Path == other.Path && r.Prefix == other.Prefix &&
		slices.ContainsFunc(r.Methods, func(method string) bool { return slices.Contains(other.Methods, method) })
}

// conflictsWith reports whether two namespaces want one path, which Fission lets them share.
func (r route) conflictsWith(other route) bool {
	oneHost := r.Host == "" || other.Host == "" || strings.EqualFold(r.Host, other.Host)
	return r.doc.key.Namespace != other.doc.key.Namespace && oneHost && r.paths.Overlaps(other.paths)
}

// A target is the functions that a trigger calls, each with its share.
type target struct {
	weights map[string]int32
}

func readTarget(ref fields) target {
	ref.drop("alias", "calls go to the function's current code")
	ref.drop("version", "calls go to the function's current code")
	name, weights := ref.text("name"), read[map[string]int32](ref, "functionweights")
	if ref.text("type") != "function-weights" && name != "" || len(weights) == 0 {
		return target{map[string]int32{name: 100}}
	}
	t := target{weights}
	for _, name := range t.names() {
		if weights[name] <= 0 && weights[t.heaviest()] > 0 {
			delete(weights, name)
			ref.report(Changed, "functionweights", "%s has no share of the calls, so it is left out", name)
		}
	}
	return t
}

// names lists the functions, heaviest first.
func (t target) names() []string {
	return slices.SortedFunc(maps.Keys(t.weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.weights[b], t.weights[a]), cmp.Compare(a, b))
	})
}

func (t target) heaviest() string { return t.names()[0] }

func (t target) String() string {
	names := t.names()
	if len(names) == 1 {
		return names[0]
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d%%)", name, t.weights[name])
	}
	return strings.Join(names, " and ")
}
