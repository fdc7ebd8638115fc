package yamljson

import (
	"encoding/json"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestJSONReadsTheSameAsYAML(t *testing.T) {
	for _, text := range []string{`"\ud83d\uDE00\u00e9"`, `"a\/b"`, `"\\/ \\ud83d\\ude00 \"\n\b"`, "\"a\u0085b \u2028 \x7f\ufeff\""} {
		var want, got string
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal(Readable([]byte(text)), &got); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestYAMLIsLeftAlone(t *testing.T) {
	const text = `pattern: a\/b\n`
	if got := Readable([]byte(text)); string(got) != text {
		t.Errorf("got %s", got)
	}
}
