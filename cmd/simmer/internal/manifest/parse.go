package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// value returns the document's data as kubectl reads it, or nil if it has none.
func (d Document) value() (any, error) {
	data := []byte(d.Text)
	if !d.IsJSON {
		var err error
		data, err = parseAt(d.Text, d.Line, yamlToJSON)
		if err != nil {
			return nil, err
		}
	}
	var value any
	err := utiljson.Unmarshal(data, &value)
	return value, err
}

// yamlToJSON is kubectl's conversion, but refuses what that would drop in silence:
// a repeated key, which is often a forgotten "---", and all that follows the first value.
func yamlToJSON(text string) ([]byte, error) {
	decoder := goyaml.NewDecoder(strings.NewReader(withoutMergeKeys(text)))
	decoder.SetStrict(true)
	if err := decodeOnlyValue(decoder.Decode); err != nil {
		return nil, err
	}
	// kubectl ends the last line, which shows in a block scalar.
	return yaml.YAMLToJSON([]byte(strings.TrimSuffix(text, "\n") + "\n"))
}

// withoutMergeKeys makes each "<<" an ordinary key, since strict mode takes a key that overrides a merged one for a repeat.
func withoutMergeKeys(text string) string {
	parts := strings.Split(text, "<<")
	for i := 1; i < len(parts); i++ {
		parts[i] = strconv.Itoa(i) + "_" + parts[i]
	}
	return strings.Join(parts, "<<")
}

// decodeOnlyValue fails unless a stream holds one value, or none.
func decodeOnlyValue(decode func(any) error) error {
	if err := decode(new(any)); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if err := decode(new(any)); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end; check the indentation, and give each object a file or a YAML document of its own")
	}
	return nil
}

// parseAt parses text that starts on a line of its file. An error has its place and a likely cause.
func parseAt[T any](text string, line int, parse func(string) (T, error)) (T, error) {
	parsed, err := parse(text)
	if err == nil {
		return parsed, nil
	}
	// The blank lines make the line numbers in the error those of the file.
	if _, placed := parse(strings.Repeat("\n", line-1) + text); placed != nil {
		err = placed
	}
	return parsed, fmt.Errorf("in the document that starts on line %d: %w", line, WithLikelyCause(err, text, line))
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
	{regexp.MustCompile(`\x00`), "has a NUL byte; save it as UTF-8"},
}

// WithLikelyCause adds to a parser's error any known mistake in text, which starts on that line of its file.
func WithLikelyCause(err error, text string, line int) error {
	for _, cause := range likelyCauses {
		if at := cause.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("%w\nLine %d %s", err, line+strings.Count(text[:at[1]], "\n"), cause.remedy)
		}
	}
	return err
}
