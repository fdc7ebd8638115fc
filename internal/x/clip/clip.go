// Package clip fits text into a field of limited size.
package clip

import "strings"

const ellipsis = "…"

// To returns text as valid UTF-8 of at most limit bytes, without which a status,
// an Event or a protobuf message is refused. What is cut ends in an ellipsis.
func To(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
