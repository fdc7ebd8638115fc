package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/yamledit"
)

// A document is the text of one YAML document or JSON value.
type document struct {
	text string
	// line is where the text starts in its file.
	line int
	// tree is what nodes made of the text.
	tree *yaml.Node
}

// split cuts text at YAML's document markers, and between the values of a JSON stream.
func split(text string) []*document {
	var documents []*document
	var current strings.Builder
	line, start := 0, 1
	for content := range strings.Lines(text) {
		line++
		// Files that were concatenated bring their byte order marks along.
		content = strings.TrimPrefix(content, "\ufeff")
		if isMarker(content) {
			documents = append(documents, splitJSON(current.String(), start)...)
			current.Reset()
			content = strings.TrimLeft(content[len("---"):], " \t")
		}
		if current.Len() == 0 {
			if isPreamble(content) {
				continue
			}
			start = line
		}
		current.WriteString(content)
	}
	return append(documents, splitJSON(current.String(), start)...)
}

func isMarker(line string) bool {
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return false
	}
	return len(line) == 3 || strings.ContainsRune(" \t\n", rune(line[3]))
}

func isPreamble(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed == "" || trimmed[0] == '#' || strings.HasPrefix(line, "%YAML")
}

// splitJSON returns the values of a JSON stream that starts on that line, or text whole if it is anything else.
func splitJSON(text string, line int) []*document {
	var values []*document
	decoder := json.NewDecoder(strings.NewReader(text))
	for first, counted := line, 0; ; {
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return values
		case err != nil && len(values) == 0, err != nil && text[0] != '{':
			return []*document{{text: text, line: first}}
		case err != nil:
			rest := counted + len(values[len(values)-1].text)
			return append(values, &document{text: text[rest:], line: line + strings.Count(text[counted:rest], "\n")})
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		values = append(values, &document{text: string(value), line: line})
	}
}

func (d *document) parse() (any, error) {
	data, err := toJSON(d.text)
	if err != nil {
		return nil, d.explain(err)
	}
	var content any
	err = utiljson.Unmarshal(data, &content)
	return content, err
}

var mergeKey = regexp.MustCompile(`<<\s*:`)

// toJSON reads values by kubectl's rules, which are those of YAML 1.1. The structure
// goes through a second parser, since kubectl's lets a merged key override the mapping's
// own, and passes over a repeated key (a forgotten "---") and all that follows a value.
func toJSON(text string) ([]byte, error) {
	if json.Valid([]byte(text)) {
		return []byte(text), nil
	}
	tree, err := parseNodes(text)
	if err != nil {
		_, syntaxErr := kubeyaml.YAMLToJSON([]byte(text)) // It has the more exact lines.
		return nil, cmp.Or(syntaxErr, err)
	}
	if tree != nil && mergeKey.MatchString(text) {
		text, err = yamledit.New(tree)
		if err != nil {
			return nil, err
		}
	}
	return kubeyaml.YAMLToJSONStrict([]byte(text))
}

func parseNodes(text string) (*yaml.Node, error) {
	parsed, err := yamledit.Parse(text)
	if err != nil {
		return nil, err
	}
	return parsed.Data()
}

// nodes returns the document's fields with their lines, or nil for the rare JSON that is not YAML.
func (d *document) nodes() *yaml.Node {
	if d.tree == nil {
		d.tree, _ = parseNodes(d.text)
	}
	return d.tree
}

// slips are what copying and pasting leaves in a manifest. They are hard to see,
// and the parser names only their symptoms.
var slips = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^\s*?// `), `is a comment, which must start with "#"`},
	{regexp.MustCompile(`(?m)^ *\t+[\w-]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "has a no-break space; use a plain one"},
}

// countsFromZero matches the errors that the library puts a line too early.
var countsFromZero = regexp.MustCompile(`did not find expected (key|node content|'[-,]')`)

// explain adds a place and a likely cause to the parser's error.
func (d *document) explain(err error) error {
	// The blank lines make the line numbers in the error those of the file.
	blanks := strings.Repeat("\n", d.line-1)
	if countsFromZero.MatchString(err.Error()) {
		blanks += "\n"
	}
	if _, placed := toJSON(blanks + d.text); placed != nil {
		err = placed
	}
	if !strings.Contains(err.Error(), "line ") {
		err = fmt.Errorf("in the document at line %d: %w", d.line, err)
	}
	return WithLikelyCause(err, d.text, d.line)
}

// WithLikelyCause adds to a parser's error any slip in text, which starts on that line of its file.
func WithLikelyCause(err error, text string, line int) error {
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("%w\nLine %d %s", err, line+strings.Count(text[:at[1]], "\n"), slip.remedy)
		}
	}
	return err
}
