package routes

import (
	"context"
	"slices"
	"strings"
)

// maxCaseVariants bounds the matches that one request costs, where routes differ in their case alone.
const maxCaseVariants = 8

// guardsMixedCase reports whether r authenticates a path that lowering a request's case would not lead to.
func (r *Route) guardsMixedCase() bool {
	path := r.Spec.Path + r.Spec.Prefix
	return r.Spec.Auth != nil && path != strings.ToLower(path)
}

// HasMixedCase reports whether CaseVariants may return anything for the routes of a namespace.
func (t *Table) HasMixedCase(namespace string) bool { return len(t.mixedCase[namespace].routes) > 0 }

// CaseVariants returns the unescaped segments of a request, in the case of each route
// of matched's namespace that has auth, and that may match them but for their case.
func (t *Table) CaseVariants(ctx context.Context, matched *Route, segments []string) (variants [][]string, err error) {
	var namespace []string
	if matched.Spec.Internal && len(segments) > 0 {
		namespace, segments = segments[:1], segments[1:]
	}
	err = t.mixedCase.scan(ctx, matched, func(guarded outlined) bool {
		if variant := guarded.outline.WithCase(segments); variant != nil {
			variant = slices.Concat(namespace, variant)
			if !slices.ContainsFunc(variants, func(other []string) bool { return slices.Equal(other, variant) }) {
				variants = append(variants, variant)
			}
		}
		return len(variants) < maxCaseVariants
	})
	return variants, err
}
