package clierr

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestions keeps a suggestion from becoming a listing.
const maxSuggestions = 4

// Nearest returns the words that typed is most likely a slip for or, failing that, the start of.
func Nearest(typed string, words []string) []string {
	typed = strings.ToLower(typed)
	var near, longer []string
	limit := min(len(typed)/2, 2)
	for _, word := range words {
		switch distance := levenshtein.ComputeDistance(typed, word); {
		case distance < limit:
			near, limit = []string{word}, distance
		case distance == limit:
			near = append(near, word)
		case typed != "" && strings.HasPrefix(word, typed):
			longer = append(longer, word)
		}
	}
	if len(near) == 0 {
		return longer
	}
	return near
}

// DidYouMean words suggestions as the end of a message, unless there are too many.
func DidYouMean(suggestions []string) string {
	if len(suggestions) == 0 || len(suggestions) > maxSuggestions {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", strings.Join(suggestions, " or "))
}
