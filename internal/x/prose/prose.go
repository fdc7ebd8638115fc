// Package prose words the parts of a message.
package prose

import "strings"

// List joins words, as in "python, node or exec".
func List(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
