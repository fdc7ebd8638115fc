package routes

import (
	"context"
	"slices"

	"simmer.dev/simmer/internal/spec/routepath"
)

// An outlined route can be compared with a request outside the trees, even if it is not valid.
type outlined struct {
	*Route
	outline routepath.Outline
}

func outline(route *Route) outlined { return outlined{route, routepath.NewOutline(&route.Spec)} }

func (o outlined) route() *Route { return o.Route }

// outlines holds some routes of each namespace. A table shares each list with the one before it, until it changes that list.
type outlines[T interface{ route() *Route }] map[string]outlineList[T]

type outlineList[T any] struct {
	routes []T // from the oldest
	// version is that of the table which made the list, and alone may modify it.
	version int
}

// fewOutlines is how many a request is compared with at once, with no wait behind its namespace's slow matches.
const fewOutlines = 64

// scan visits those of matched's namespace until visit returns false. If there are many it counts as a slow match, unless ctx ends first.
func (o outlines[T]) scan(ctx context.Context, matched *Route, visit func(T) bool) error {
	routes := o[matched.Namespace].routes
	work := func() { slices.Values(routes)(visit) }
	if len(routes) > fewOutlines {
		return matched.runSlowMatch(ctx, work)
	}
	work()
	return nil
}

func (o outlines[T]) add(version int, item T) {
	if at, found := o.find(item.route()); !found {
		o.edit(version, item.route().Namespace, func(routes []T) []T { return slices.Insert(routes, at, item) })
	}
}

func (o outlines[T]) remove(version int, route *Route) {
	if at, found := o.find(route); found {
		o.edit(version, route.Namespace, func(routes []T) []T { return slices.Delete(routes, at, at+1) })
	}
}

func (o outlines[T]) find(route *Route) (at int, found bool) {
	return slices.BinarySearchFunc(o[route.Namespace].routes, route, func(item T, r *Route) int { return byAge(item.route(), r) })
}

func (o outlines[T]) edit(version int, namespace string, change func([]T) []T) {
	list := o[namespace]
	if list.version != version {
		list = outlineList[T]{slices.Clone(list.routes), version}
	}
	list.routes = change(list.routes)
	o[namespace] = list
	if len(list.routes) == 0 {
		delete(o, namespace)
	}
}
