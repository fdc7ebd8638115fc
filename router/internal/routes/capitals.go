package routes

import (
	"context"
	"slices"
	"strings"
)

// maxCases bounds the matches that one request costs, where routes differ in their case alone.
const maxCases = 8

// hasCapitals reports whether r authenticates a path that lowering a request's case would not lead to.
func (r *Route) hasCapitals() bool {
	path := r.Spec.Path + r.Spec.Prefix
	return r.Spec.Auth != nil && path != strings.ToLower(path)
}

// HasCapitals reports whether Capitalize may return anything for the routes of a namespace.
func (t *Table) HasCapitals(namespace string) bool { return len(t.capitals[namespace].routes) > 0 }

// Capitalize returns the unescaped segments of a request that taken has matched, in the case of each
// route of its namespace that has auth, and that may match them but for their case.
func (t *Table) Capitalize(ctx context.Context, taken *Route, segments []string) (spellings [][]string, err error) {
	var namespace []string
	if taken.Spec.Internal && len(segments) > 0 {
		namespace, segments = segments[:1], segments[1:]
	}
	err = t.capitals.scan(ctx, taken, func(guarded outlined) bool {
		if cased := guarded.outline.Recase(segments); cased != nil {
			cased = slices.Concat(namespace, cased)
			if !slices.ContainsFunc(spellings, func(other []string) bool { return slices.Equal(other, cased) }) {
				spellings = append(spellings, cased)
			}
		}
		return len(spellings) < maxCases
	})
	return spellings, err
}
