package routepath

import (
	"cmp"
	"slices"
	"strings"

	"simmer.dev/simmer/api/v1alpha1"
)

// maxOutlineSegments keeps an outline small, since no budget pays for it.
const maxOutlineSegments = 8 // +limit=unserved-route-segments

// An Outline is what can be told of a route's paths with no expression compiled, even if
// its spec is not valid. It errs towards more paths, and towards a higher precedence.
type Outline struct {
	segments []outlineSegment
	exact    bool
	// approximate is true if the path may go on in ways that segments do not show.
	approximate bool
}

type outlineSegment struct {
	kind    segmentKind
	literal string
}

// A segmentKind is lower if it is tried sooner.
type segmentKind int

const (
	literalSegment segmentKind = iota
	expressionSegment
	wildcardSegment
	// restSegment is an expression that takes several segments.
	restSegment
)

// NewOutline reads a spec's path or prefix as far as it makes sense.
func NewOutline(spec *v1alpha1.RouteSpec) Outline {
	o := Outline{exact: spec.Path != ""}
	path, rooted := strings.CutPrefix(spec.Path+spec.Prefix, "/")
	if !rooted || o.exact && spec.Prefix != "" {
		o.approximate = true
		return o
	}
	for raw := range splitPath(path) {
		if !o.exact && raw.last && raw.text == "" {
			break // A prefix's final slash makes no difference.
		}
		if raw.unclosed || raw.isLiteral() && raw.validateLiteral() != nil || len(o.segments) == maxOutlineSegments {
			o.approximate = true
			return o
		}
		o.segments = append(o.segments, raw.outline())
	}
	// An expression at the end of a path may take slashes.
	o.approximate = o.exact && o.segments[len(o.segments)-1].kind == expressionSegment
	return o
}

func (s rawSegment) outline() outlineSegment {
	switch {
	case s.isLiteral():
		return outlineSegment{kind: literalSegment, literal: s.text}
	case s.text[0] == '{' && paramName.MatchString(s.text[1:len(s.text)-1]):
		return outlineSegment{kind: wildcardSegment}
	default:
		return outlineSegment{kind: expressionSegment}
	}
}

// MayMatch takes the unescaped segments of a request's path.
func (o *Outline) MayMatch(path []string) bool {
	if len(path) < len(o.segments) || len(path) > len(o.segments) && o.exact && !o.approximate {
		return false
	}
	for i, segment := range o.segments {
		if segment.kind == literalSegment && segment.literal != path[i] || segment.kind == wildcardSegment && path[i] == "" {
			return false
		}
	}
	return true
}

// WithCase returns path with o's own literals, if it differs from them in case alone, and else nil.
func (o *Outline) WithCase(path []string) []string {
	if len(path) < len(o.segments) {
		return nil
	}
	for i, segment := range o.segments {
		if segment.kind == literalSegment && !strings.EqualFold(segment.literal, path[i]) {
			return nil
		}
	}
	cased := slices.Clone(path)
	for i, segment := range o.segments {
		if segment.kind == literalSegment {
			cased[i] = segment.literal
		}
	}
	return cased
}

// MayPrecede reports whether o is not sure to lose to a valid route, on a path of so many segments
// that both match. Hosts are left to the caller.
func (o *Outline) MayPrecede(spec *v1alpha1.RouteSpec, pattern Pattern, pathSegments int) bool {
	theirs := pattern.Segments
	switch {
	case o.exact != (spec.Path != ""):
		return o.exact
	case !o.exact && (o.approximate || len(o.segments) != len(theirs)):
		return o.approximate || len(o.segments) > len(theirs)
	}
	for i := range min(len(o.segments), len(theirs)) {
		kind := theirs[i].kind()
		if o.exact && i == len(theirs)-1 && pathSegments > len(theirs) {
			kind = restSegment
		}
		// Which of two expressions is tried first depends on other routes.
		if order := cmp.Compare(o.segments[i].kind, kind); order != 0 || kind == expressionSegment {
			return order <= 0
		}
	}
	return true
}

// Covers reports whether every path of other is sure to be one of the route's.
func (o *Outline) Covers(other Extent) bool {
	if o.approximate || len(o.segments) > len(other.Segments) || o.exact && (other.open || len(o.segments) < len(other.Segments)) {
		return false
	}
	for i, segment := range o.segments {
		theirs := &other.Segments[i]
		same := segment.kind == literalSegment && theirs.Expr == nil && theirs.Text == segment.literal
		if !same && (segment.kind != wildcardSegment || theirs.Text == "") {
			return false
		}
	}
	return true
}

func (s *Segment) kind() segmentKind {
	switch {
	case s.Expr == nil:
		return literalSegment
	case s.Wildcard:
		return wildcardSegment
	default:
		return expressionSegment
	}
}
