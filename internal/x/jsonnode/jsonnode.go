// Package jsonnode converts between JSON and YAML's nodes, and keeps the order of
// keys and the digits of numbers. The YAML parser refuses some of JSON's escapes,
// and kyaml's JSON encoder sorts keys.
package jsonnode

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Decode returns the first value in data, with the line of each node.
func Decode(data []byte) (*yaml.Node, error) {
	d := &decoder{tokens: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	d.tokens.UseNumber()
	return d.value()
}

type decoder struct {
	tokens *json.Decoder
	data   []byte
	// line is that of the byte at offset, where the last token ended.
	line   int
	offset int64
}

func (d *decoder) token() (json.Token, error) {
	token, err := d.tokens.Token()
	d.line += bytes.Count(d.data[d.offset:d.tokens.InputOffset()], []byte("\n"))
	d.offset = d.tokens.InputOffset()
	return token, err
}

func (d *decoder) value() (*yaml.Node, error) {
	token, err := d.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: d.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind, node.Style = yaml.MappingNode, yaml.FlowStyle
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for d.tokens.More() {
			child, err := d.value()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = d.token()
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	node.Tag = node.ShortTag()
	return node, err
}

// Encode returns a node that has no aliases as JSON, indented by two spaces.
func Encode(node *yaml.Node) ([]byte, error) {
	var flat, indented bytes.Buffer
	if err := write(&flat, node); err != nil {
		return nil, err
	}
	err := json.Indent(&indented, flat.Bytes(), "", "  ")
	return append(indented.Bytes(), '\n'), err
}

func write(out *bytes.Buffer, node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return writeScalar(out, node)
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			out.WriteByte(':')
		} else if i > 0 {
			out.WriteByte(',')
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			child = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: child.Value} // A key is always a string.
		}
		if err := write(out, child); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

func writeScalar(out *bytes.Buffer, node *yaml.Node) error {
	var value any = node.Value
	switch node.ShortTag() {
	case "!!int", "!!float", "!!bool", "!!null":
		if json.Valid([]byte(node.Value)) {
			value = json.RawMessage(node.Value)
		} else if err := node.Decode(&value); err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
