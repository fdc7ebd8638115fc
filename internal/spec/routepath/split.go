package routepath

import (
	"errors"
	"iter"
	"strings"
)

// A rawSegment is one segment of a Route's path, as it is written.
type rawSegment struct {
	text string
	last bool
	// unclosed is true if it has a "{" with no "}", and so runs to the end of the path.
	unclosed bool
}

// splitPath splits what follows a path's first slash, at the slashes outside braces.
func splitPath(path string) iter.Seq[rawSegment] {
	return func(yield func(rawSegment) bool) {
		start := 0
		for i := 0; i < len(path); i++ {
			switch path[i] {
			case '/':
				if !yield(rawSegment{text: path[start:i]}) {
					return
				}
				start = i + 1
			case '{':
				length := closingBrace(path[i:])
				if length < 0 {
					yield(rawSegment{text: path[start:], last: true, unclosed: true})
					return
				}
				i += length
			}
		}
		yield(rawSegment{text: path[start:], last: true})
	}
}

func (s rawSegment) isLiteral() bool { return !strings.Contains(s.text, "{") }

func (s rawSegment) validateLiteral() error {
	switch {
	case s.text == "." || s.text == "..":
		return errors.New(`must not have "." or ".." as a segment`)
	case s.text == "" && !s.last:
		return errors.New(`must not hold "//"`)
	default:
		return checkLiteral(s.text)
	}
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
