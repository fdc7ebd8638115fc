package clip

import "testing"

func TestTextFitsAndStaysValid(t *testing.T) {
	for text, want := range map[string]string{
		"":          "",
		"12345678":  "12345678",
		"123456789": "12345…",
		"1234é6789": "1234…",
		"ab\xffcd":  "ab\uFFFDcd",
	} {
		if got := To(text, 8); got != want {
			t.Errorf("To(%q, 8) = %q, want %q", text, got, want)
		}
	}
}
