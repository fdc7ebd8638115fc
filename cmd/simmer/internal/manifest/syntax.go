package manifest

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
)

var parsersLine = regexp.MustCompile(`^(yaml: )?(line \d+: )?`)

// placeFault returns err, which parseYAML gave for text, with its line in the file and any likely cause.
// Text starts on the line first.
//
// The parser names only the line on which the enclosing block begins. The fault
// is on the line that the text must reach to fail in the same way.
func placeFault(err error, text string, first int) error {
	lines := strings.SplitAfter(text, "\n")
	at := sort.Search(len(lines)-1, func(last int) bool {
		_, earlier := parseYAML(strings.Join(lines[:last+1], ""))
		return earlier != nil && earlier.Error() == err.Error()
	})
	placed := fmt.Errorf("line %d: %s", first+at, parsersLine.ReplaceAllString(err.Error(), ""))
	for _, cause := range likelyCauses {
		if at := cause.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("%w\nLine %d %s", placed, first+strings.Count(text[:at[1]], "\n"), cause.remedy)
		}
	}
	return placed
}

// likelyCauses are mistakes that are hard to see, and of which the parser names only the symptoms.
var likelyCauses = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^\s*?// `), `is a comment, which must start with "#"`},
	{regexp.MustCompile(`(?m)^ *\t+[\w-]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "has a no-break space; use a plain one"},
	{regexp.MustCompile(`(?m)[:-] ("[^"\n]*|'[^'\n]*)$`), "opens a quote and does not close it"},
	{regexp.MustCompile(`[\x00-\x08\x0e-\x1f]`), "has a control character; save it as UTF-8"},
}
