package prose

import (
	"strings"
	"testing"
)

func TestList(t *testing.T) {
	for words, want := range map[string]string{"": "", "a": "a", "a b": "a or b", "a b c": "a, b or c"} {
		if got := List(strings.Fields(words), "or"); got != want {
			t.Errorf("List(%q) = %q, want %q", words, got, want)
		}
	}
}
