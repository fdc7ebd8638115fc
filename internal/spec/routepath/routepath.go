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
	for rest, more := path[1:], true; more; {
		var err error
		rest, more, err = pattern.parseSegment(rest)
		if err != nil {
			return Pattern{}, err
		}
	}
	return pattern, nil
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

// parseSegment adds the first segment of text, and returns what follows its slash.
func (p *Pattern) parseSegment(text string) (rest string, more bool, err error) {
	var segment Segment
	var expr strings.Builder
	nextGroup := 2 // The first is the whole expression.
	for {
		end := strings.IndexAny(text, "/{")
		if end < 0 {
			end = len(text)
		}
		literal := text[:end]
		if err := checkLiteral(literal); err != nil {
			return "", false, err
		}
		segment.Text = literal
		expr.WriteString(regexp.QuoteMeta(literal))
		text = text[end:]
		if !strings.HasPrefix(text, "{") {
			break
		}
		var value string
		var groups int
		value, groups, text, err = p.parseParam(text)
		if err != nil {
			return "", false, err
		}
		expr.WriteString("(" + value + ")")
		segment.groups = append(segment.groups, nextGroup)
		nextGroup += 1 + groups
	}
	rest, more = strings.CutPrefix(text, "/")

	switch {
	case len(segment.groups) > 0:
		segment.Text = expr.String()
		segment.Wildcard = segment.Text == "("+anySegment+")"
		segment.Expr, err = p.compile(segment.Text, nextGroup-1)
		if err != nil {
			return "", false, err
		}
	case segment.Text == "." || segment.Text == "..":
		return "", false, errors.New(`must not have "." or ".." as a segment`)
	case segment.Text == "" && more:
		return "", false, errors.New(`must not hold "//"`)
	}
	p.Segments = append(p.Segments, segment)
	return rest, more, nil
}

// compile returns the expression of a segment, which must have so many groups.
func (p *Pattern) compile(text string, groups int) (*Expression, error) {
	expression, err := expressionFor(text)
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

// closingBrace finds the end of {name:[0-9]{2}}, whose braces nest.
func closingBrace(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

func checkLiteral(literal string) error {
	for _, r := range literal {
		switch {
		case r == '}':
			return errors.New(`has a "}" with no "{"`)
		case r == '?' || r == '#':
			return errors.New("must not have a query or a fragment: the function gets any query as it was sent")
		case r == '*':
			return errors.New(`must not hold "*": use prefix to match everything below a path`)
		case r == '%':
			return errors.New(`must not hold "%": write the character itself, not its escape`)
		case r < ' ' || r == 0x7f:
			return errors.New("must not hold control characters")
		}
	}
	return nil
}
