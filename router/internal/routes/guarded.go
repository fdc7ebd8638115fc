package routes

import (
	"maps"

	"simmer.dev/simmer/router/internal/guard"
)

// guardCounts says how many routes with a guard, served or not, lead to each function of a namespace.
type guardCounts struct {
	byFunction map[string]int
	// version is that of the table which made the map, and alone may modify it.
	version int
}

func (t *Table) countGuard(route *Route, change int) {
	if !guard.Needed(&route.Spec) {
		return
	}
	counts := t.guarded[route.Namespace]
	if counts.version != t.version {
		shared := counts.byFunction
		counts = guardCounts{make(map[string]int, len(shared)), t.version}
		maps.Copy(counts.byFunction, shared)
	}
	for _, function := range route.Spec.Functions() {
		counts.byFunction[function] += change
		if counts.byFunction[function] == 0 {
			delete(counts.byFunction, function)
		}
	}
	t.guarded[route.Namespace] = counts
	if len(counts.byFunction) == 0 {
		delete(t.guarded, route.Namespace)
	}
}

// GuardedElsewhere reports whether another route than m's may guard one of its functions.
func (m *Match) GuardedElsewhere() bool {
	table, route := m.query.table, m.Route
	for _, function := range route.Spec.Functions() {
		others := table.guarded[route.Namespace].byFunction[function]
		if guard.Needed(&route.Spec) {
			others--
		}
		if others > 0 {
			return true
		}
	}
	return table.HasUnknown(route.Namespace)
}
