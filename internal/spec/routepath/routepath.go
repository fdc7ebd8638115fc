// Package routepath parses the paths of Routes and validates their specs, so that
// the webhook accepts exactly what the router can serve.
package routepath

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

// A Pattern is a parsed path, such as /users/{id:[0-9]+}/posts.
type Pattern struct {
	// Segments are the parts between slashes. "/" has one, which is empty.
	Segments []Segment
	// Params names the parameters, in order.
	Params []string

	instructions int
}

// A Segment matches one part of a path.
type Segment struct {
	// Text is the segment itself if it is literal, and otherwise its regular
	// expression, which does not depend on the names of its parameters.
	Text string
	// Expr is nil for a literal segment.
	Expr *Expression
	// Wildcard is true for a lone {name}, which matches any non-empty segment.
	Wildcard bool

	groups []int // Expr's group for each parameter
}

// Capture appends the values of the segment's parameters in text to values.
// It reports whether text matches.
func (s *Segment) Capture(values []string, text string) ([]string, bool) {
	switch {
	case s.Wildcard:
		return append(values, text), text != ""
	case s.Expr == nil:
		return values, text == s.Text
	}
	match := s.Expr.regexp.FindStringSubmatch(text)
	if match == nil {
		return values, false
	}
	for _, group := range s.groups {
		values = append(values, match[group])
	}
	return values, true
}

const anySegment = `[^/]+`

// A name also becomes part of a header's name.
var paramName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// parse parses the path of a Route.
func parse(path string) (Pattern, error) {
	if !strings.HasPrefix(path, "/") {
		return Pattern{}, errors.New(`must start with "/"`)
	}
	if err := checkParseCost(path); err != nil {
		return Pattern{}, err
	}
	var pattern Pattern
	for raw := range splitPath(path[1:]) {
		segment, err := pattern.parseSegment(raw)
		if err != nil {
			return Pattern{}, err
		}
		pattern.Segments = append(pattern.Segments, segment)
	}
	return pattern, nil
}

// Template returns a valid path without its parameters' expressions, as in /users/{id}/posts.
func Template(path string) string {
	var template strings.Builder
	for start := strings.Index(path, "{"); start >= 0; start = strings.Index(path, "{") {
		end := start + closingBrace(path[start:])
		withName, _, _ := strings.Cut(path[start:end], ":")
		template.WriteString(path[:start] + withName + "}")
		path = path[end+1:]
	}
	return template.String() + path
}

// parsePrefix parses the prefix of a Route. A final slash makes no difference,
// so "/" has no segments.
func parsePrefix(prefix string) (Pattern, error) {
	pattern, err := parse(prefix)
	if last := len(pattern.Segments) - 1; err == nil && pattern.Segments[last].Text == "" {
		pattern.Segments = pattern.Segments[:last]
	}
	return pattern, err
}

// parseSegment adds the segment's parameters to p.
func (p *Pattern) parseSegment(raw rawSegment) (Segment, error) {
	if raw.isLiteral() {
		return Segment{Text: raw.text}, raw.validateLiteral()
	}
	var segment Segment
	var expr strings.Builder
	nextGroup := 2 // The first is the whole expression.
	for text := raw.text; text != ""; {
		literal, _, hasParam := strings.Cut(text, "{")
		if err := checkLiteral(literal); err != nil {
			return Segment{}, err
		}
		expr.WriteString(regexp.QuoteMeta(literal))
		if !hasParam {
			break
		}
		value, groups, rest, err := p.parseParam(text[len(literal):])
		if err != nil {
			return Segment{}, err
		}
		expr.WriteString("(" + value + ")")
		segment.groups = append(segment.groups, nextGroup)
		nextGroup += 1 + groups
		text = rest
	}
	segment.Text = expr.String()
	segment.Wildcard = segment.Text == "("+anySegment+")"
	var err error
	segment.Expr, err = p.compile(segment.Text, nextGroup-1)
	return segment, err
}

// compile returns the expression of a segment, which must have so many groups.
func (p *Pattern) compile(text string, groups int) (*Expression, error) {
	expression, err := internExpression(text)
	if err != nil {
		return nil, err
	}
	if expression.regexp.NumSubexp() != groups {
		return nil, errors.New(`has a bad regular expression: end each \Q with \E`)
	}
	p.instructions += expression.instructions
	if p.instructions > maxPathInstructions {
		return nil, errTooCostly
	}
	return expression, nil
}

// parseParam adds the parameter that text starts with. It returns what its value
// must match, and how many groups that has.
func (p *Pattern) parseParam(text string) (expr string, groups int, rest string, err error) {
	end := closingBrace(text)
	if end < 0 {
		return "", 0, "", fmt.Errorf(`has no "}" to close %q`, text)
	}
	name, expr, hasExpr := strings.Cut(text[1:end], ":")
	if !paramName.MatchString(name) {
		return "", 0, "", fmt.Errorf(`has the parameter name %q: use letters, digits, "_" and "-", and start with a letter`, name)
	}
	for _, other := range p.Params {
		if strings.EqualFold(name, other) {
			return "", 0, "", fmt.Errorf("has the parameter %q twice", name)
		}
	}
	if !hasExpr {
		expr = anySegment
	} else if expr == "" {
		return "", 0, "", fmt.Errorf("has an empty regular expression for %q: write {%s} to match any segment", name, name)
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return "", 0, "", fmt.Errorf("has a bad regular expression for %q: %w", name, err)
	}
	p.Params = append(p.Params, name)
	return expr, tree.MaxCap(), text[end+1:], nil
}
