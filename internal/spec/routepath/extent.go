package routepath

import (
	"regexp/syntax"
	"slices"

	"simmer.dev/simmer/api/v1alpha1"
)

// An Extent holds all the paths that a route matches.
type Extent struct {
	// Segments are those with which every such path starts.
	Segments []Segment
	// open is true if more segments may follow, and approximate if not any will do.
	open, approximate bool
}

// Extent returns the paths of the spec from which p was compiled.
func (p Pattern) Extent(spec *v1alpha1.RouteSpec) Extent {
	e := Extent{Segments: p.Segments, open: spec.Path == ""}
	if last := len(e.Segments) - 1; !e.open && e.Segments[last].Expr != nil && e.Segments[last].Expr.TakesSlash {
		e.Segments, e.open, e.approximate = e.Segments[:last], true, true
	}
	return e
}

func takesSlash(expr *syntax.Regexp) bool {
	switch expr.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpLiteral:
		return slices.Contains(expr.Rune, '/')
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(expr.Rune, 2) {
			if bounds[0] <= '/' && '/' <= bounds[1] {
				return true
			}
		}
	}
	return slices.ContainsFunc(expr.Sub, takesSlash)
}

// Overlaps reports whether some path may be in both. Two expressions are taken to
// overlap, as are a literal and an expression that would be slow to try on it.
func (e Extent) Overlaps(other Extent) bool {
	if len(e.Segments) > len(other.Segments) {
		e, other = other, e
	}
	if len(e.Segments) < len(other.Segments) && !e.open {
		return false
	}
	for i := range e.Segments {
		a, b := &e.Segments[i], &other.Segments[i]
		if a.Expr == nil && excludes(b, a.Text) || b.Expr == nil && excludes(a, b.Text) {
			return false
		}
	}
	return true
}

// Covers reports whether every path of other is sure to be in e.
func (e Extent) Covers(other Extent) bool {
	if e.approximate || len(e.Segments) > len(other.Segments) || !e.open && (other.open || len(e.Segments) < len(other.Segments)) {
		return false
	}
	for i := range e.Segments {
		a, b := &e.Segments[i], &other.Segments[i]
		if b.Expr == nil && !includes(a, b.Text) || b.Expr != nil && !a.Wildcard && (a.Expr == nil || a.Text != b.Text) {
			return false
		}
	}
	return true
}

// maxComparisonSteps bounds one of the many comparisons between routes.
const maxComparisonSteps = 20_000 // +limit=regexp-overlap-steps

func includes(segment *Segment, text string) bool {
	return comparesQuickly(segment, text) && matches(segment, text)
}

func excludes(segment *Segment, text string) bool {
	return comparesQuickly(segment, text) && !matches(segment, text)
}

func comparesQuickly(segment *Segment, text string) bool {
	return segment.Expr == nil || segment.Wildcard || segment.Expr.Steps(len(text)) <= maxComparisonSteps
}

func matches(segment *Segment, text string) bool {
	_, ok := segment.Capture(nil, text)
	return ok
}
