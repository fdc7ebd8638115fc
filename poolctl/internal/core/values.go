package core

import (
	"fmt"
	"slices"

	"simmer.dev/simmer/api"
)

// Each function has its own copy of the values that it takes from an object, and all are worked
// out again when that changes. So a few objects could otherwise cost memory and time without end.
const (
	maxValueBytes = 128 << 20 // +limit=namespace-config-value-bytes
	// valueSlack is what the two revisions of the last function to be admitted can add.
	valueSlack = 5 << 20
	// entryBytes is about what a map takes for an entry, apart from its text.
	entryBytes = 64
)

var tooManyValues = &Problem{Reason: api.ReasonOverBudget, Summary: fmt.Sprintf(
	"the namespace's functions take more than %d MiB from Secrets and ConfigMaps, each counted apart; give them fewer or smaller values",
	maxValueBytes>>20)}

// A valueBudget counts the values of one namespace's functions that refer to objects.
type valueBudget struct {
	bytes int
	// refused are tried again, in turn, when there is room.
	refused []*function
}

// admitsValues reports whether f's namespace has room to work out f's values again.
func (c *Core) admitsValues(f *function) bool {
	b := c.values[f.Name.Namespace]
	if b == nil {
		return true
	}
	limit := maxValueBytes
	if f.valueBytes > 0 {
		// It keeps its place, unless values have grown.
		limit += valueSlack
	}
	return b.bytes-f.valueBytes < limit
}

// countValues records what f now holds, or that it was refused, and gives any room to those that wait.
func (c *Core) countValues(f *function, admitted bool) {
	namespace := f.Name.Namespace
	b := c.values[namespace]
	if b == nil {
		b = &valueBudget{}
		c.values[namespace] = b
	}
	refused := !admitted && len(f.objects) > 0
	switch {
	case refused && !f.valuesRefused:
		b.refused = append(b.refused, f)
	case !refused && f.valuesRefused:
		b.refused = slices.DeleteFunc(b.refused, func(other *function) bool { return other == f })
	}
	f.valuesRefused = refused
	b.bytes -= f.valueBytes
	f.valueBytes = 0
	if len(f.objects) > 0 {
		for _, r := range f.revisions() {
			f.valueBytes += mapBytes(r.config.GetEnv()) + mapBytes(r.config.GetSecretFiles()) + mapBytes(r.config.GetConfigFiles())
		}
	}
	b.bytes += f.valueBytes
	switch {
	case len(b.refused) > 0 && b.bytes < maxValueBytes:
		// That comes back here, for the next one.
		next := b.refused[0]
		c.updateDependencies(next)
		c.dirtyFunctions.add(next)
	case len(b.refused) == 0 && b.bytes == 0:
		delete(c.values, namespace)
	}
}

func mapBytes[V string | []byte](entries map[string]V) (bytes int) {
	for name, value := range entries {
		bytes += entryBytes + len(name) + len(value)
	}
	return bytes
}
