package yamledit

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var jsonIndent = regexp.MustCompile(`\n([ \t]+)\S`)

// SplitJSON is Split for a stream of JSON values, such as jq prints. It leaves what is not JSON to Split.
func SplitJSON(text string) []string {
	var parts []string
	decoder := json.NewDecoder(strings.NewReader(text))
	start := 0
	for decoder.Decode(new(json.RawMessage)) == nil {
		end := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		parts, start = append(parts, text[start:end]), end
	}
	if start < len(text) {
		return Split(text)
	}
	return parts
}

// NewJSON is New for JSON.
func NewJSON(data *yaml.Node) (string, error) { return encodeJSON(data, "  ", "\n") }

// WithJSON is With for a document that must stay JSON. It keeps the order of
// keys, the indentation and the line endings.
func (d *Document) WithJSON(data *yaml.Node) (string, error) {
	old := d.tree.Content[0]
	if same(expand(old), data) {
		return d.original, nil
	}
	merged := (&merger{kept: map[*yaml.Node]bool{}}).merge(old, data)
	indent := ""
	if match := jsonIndent.FindStringSubmatch(d.text); match != nil {
		indent = match[1]
	}
	text, err := encodeJSON(expand(merged), indent, Newline(d.text))
	if !strings.HasSuffix(d.text, "\n") {
		text = strings.TrimSpace(text)
	}
	return text, err
}

func encodeJSON(node *yaml.Node, indent, newline string) (string, error) {
	var raw, laidOut bytes.Buffer
	err := writeJSON(&raw, node)
	switch {
	case err != nil:
	case indent == "":
		err = json.Compact(&laidOut, raw.Bytes())
	default:
		err = json.Indent(&laidOut, raw.Bytes(), "", indent)
	}
	return strings.ReplaceAll(laidOut.String()+"\n", "\n", newline), err
}

func writeJSON(out *bytes.Buffer, node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return writeScalar(out, node)
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	for i, each := range entries(node) {
		if i > 0 {
			out.WriteByte(',')
		}
		if each.key != nil {
			if err := writeScalar(out, String(each.key.Value)); err != nil {
				return err
			}
			out.WriteByte(':')
		}
		if err := writeJSON(out, each.value); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

func writeScalar(out *bytes.Buffer, node *yaml.Node) error {
	var value any = node.Value
	switch node.ShortTag() {
	case "!!int", "!!float", "!!bool", nullTag:
		if json.Valid([]byte(node.Value)) {
			value = json.RawMessage(node.Value) // A number keeps its digits.
		} else if err := node.Decode(&value); err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
