package migrate

import (
	"fmt"
	"slices"
	"strings"
)

// A Level says how much a Finding matters.
type Level int

// The levels, worst first.
const (
	// Lost is an object or a field that is not in the output.
	Lost Level = iota
	// Check is carried over, but may not work until someone acts.
	Check
	// Changed is carried over, and works in another way.
	Changed
)

var headings = [...]string{Lost: "Not carried over", Check: "To check", Changed: "Changed"}

// A Finding is one way in which the output differs from the input.
type Finding struct {
	Level Level
	// Object is a kind and a name, as in "Function shop/cart".
	Object string
	// Field is empty if the finding is about the whole object.
	Field   string
	Message string
	// Place is a file and a line, if the object came from a file and has one to point at.
	Place string
}

// A Report is all the findings of a conversion, in the order of the input.
type Report []Finding

// Count returns the number of findings at a level.
func (r Report) Count(level Level) int { return len(r.at(level)) }

func (r Report) at(level Level) Report {
	return slices.DeleteFunc(slices.Clone(r), func(f Finding) bool { return f.Level != level })
}

// String lists the findings by level and then by object.
func (r Report) String() string {
	var text strings.Builder
	for level, heading := range headings {
		findings := r.at(Level(level))
		if len(findings) == 0 {
			continue
		}
		fmt.Fprintf(&text, "%s (%d):\n", heading, len(findings))
		for i, finding := range findings {
			if i == 0 || finding.Object != findings[i-1].Object {
				fmt.Fprintf(&text, "  %s\n", finding.Object)
			}
			fmt.Fprintf(&text, "    - %s", strings.TrimPrefix(finding.Field+": "+finding.Message, ": "))
			if finding.Place != "" {
				fmt.Fprintf(&text, " (%s)", finding.Place)
			}
			text.WriteString("\n")
		}
		text.WriteString("\n")
	}
	return text.String()
}
