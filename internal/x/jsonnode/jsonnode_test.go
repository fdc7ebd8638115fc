package jsonnode

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func TestEveryEscapeIsRead(t *testing.T) {
	for _, text := range []string{`"\ud83d\uDE00\u00e9"`, `"a\/b"`, `"\\/ \\ud83d\\ude00 \"\n\b"`, "\"a\u0085b \u2028 \x7f\ufeff\""} {
		var want string
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		if node, err := Decode([]byte(text)); err != nil || node.Value != want {
			t.Errorf("%s: got %+v and %v, want %q", text, node, err, want)
		}
	}
}

func TestOrderAndDigitsSurviveARoundTrip(t *testing.T) {
	const text = "{\n  \"b\": 1.50,\n  \"a\": [\n    \"<\",\n    \"1\",\n    null,\n    true,\n    {},\n    123456789012345678901234567890\n  ]\n}\n"
	node, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if line := node.Content[3].Content[2].Line; line != 6 {
		t.Errorf("null is on line %d, want 6", line)
	}
	got, err := Encode(node)
	if diff := cmp.Diff(text, string(got)); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestYAMLSpellingsBecomeJSON(t *testing.T) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte("80: [yes, ~, 0x10, 2026-01-31]"), &document); err != nil {
		t.Fatal(err)
	}
	got, err := Encode(document.Content[0])
	const want = "{\n  \"80\": [\n    \"yes\",\n    null,\n    16,\n    \"2026-01-31\"\n  ]\n}\n"
	if diff := cmp.Diff(want, string(got)); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
