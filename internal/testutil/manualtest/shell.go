package manualtest

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A Step is a command of a console block, and the output that the page shows for it.
type Step struct{ Command, Output string }

// Steps splits a console block at its prompts. Other blocks have none.
func (b Block) Steps() (steps []Step) {
	if b.Language != "console" {
		return nil
	}
	for line := range strings.Lines(b.Text) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted {
			steps = append(steps, Step{Command: command})
		} else if len(steps) > 0 {
			if last := &steps[len(steps)-1]; strings.HasSuffix(last.Command, "\\\n") {
				last.Command += line
			} else {
				last.Output += line
			}
		}
	}
	return steps
}

// Script returns the shell commands in a block, if it has any.
func (b Block) Script() string {
	if b.Language == "sh" || b.Language == "" && strings.Contains("\n"+b.Text, "\nsimmer ") {
		return b.Text
	}
	var script strings.Builder
	for _, step := range b.Steps() {
		script.WriteString(step.Command)
	}
	return script.String()
}

// Calls returns the words of each simple command in a script. What only a running
// shell could expand becomes the word "1", which suits a name as well as a number.
func Calls(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, literal(word.Parts))
			}
			calls = append(calls, words)
		}
	}
	return calls, nil
}

func literal(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(part.Value)
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(literal(part.Parts))
		default:
			word.WriteString("1")
		}
	}
	return word.String()
}

// varying matches what differs from one run to the next.
var varying = regexp.MustCompile(strings.Join([]string{
	`-[a-z0-9]{6,10}-[a-z0-9]{5}\b`,               // the end of a pod's name
	`\b([0-9a-f]{10,}|[A-Z2-7]{26})\b`,            // a revision or an ID
	`(\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(\.\d+)?Z?`, // a time
	`\b(\d+(\.\d+)? ?(µs|ms|s|m|h))+\b`,           // a duration
}, "|"))

// Shows reports whether the step's output stands for what was printed. Spacing, pods' names,
// IDs, times and durations may differ, and a line "..." stands for any number of lines.
func (s Step) Shows(printed string) bool {
	return matchLines(normalLines(s.Output), normalLines(printed))
}

func normalLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.Join(strings.Fields(line), " ")
		if line != "" {
			lines = append(lines, varying.ReplaceAllString(line, "*"))
		}
	}
	return lines
}

func matchLines(shown, printed []string) bool {
	gap := slices.Index(shown, "...")
	if gap < 0 {
		return slices.Equal(shown, printed)
	}
	if len(printed) < gap || !slices.Equal(shown[:gap], printed[:gap]) {
		return false
	}
	for next := gap; next <= len(printed); next++ {
		if matchLines(shown[gap+1:], printed[next:]) {
			return true
		}
	}
	return false
}
