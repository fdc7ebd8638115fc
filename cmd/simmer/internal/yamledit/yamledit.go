// Package yamledit changes the data in a YAML or JSON document, and leaves the
// text of the rest as it is: comments, blank lines, quotes, indentation, anchors
// and line endings.
package yamledit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/internal/x/yamljson"
)

// A Document is one YAML document and its text.
type Document struct {
	// text is original without a byte order mark.
	original, text string
	// tree is the document's node, or empty if it has only comments.
	tree yaml.Node
}

var errUnwritable = errors.New("the data cannot be written as YAML")

// Files that were concatenated bring their byte order marks along.
var (
	marker        = regexp.MustCompile(`^\x{feff}?(---|\.\.\.)(\s|$)`)
	byteOrderMark = regexp.MustCompile(`^(---.*\n)?\x{feff}`)
)

// Split cuts a stream before each document's marker. The parts add up to text.
func Split(text string) []string {
	var parts []string
	start, at, ended := 0, 0, false
	for line := range strings.Lines(text) {
		if at > start && (ended || marker.MatchString(line)) {
			parts, start = append(parts, text[start:at]), at
		}
		at, ended = at+len(line), marker.MatchString(line) && line[0] == '.'
	}
	if at > start {
		parts = append(parts, text[start:])
	}
	return parts
}

// Parse reads one of the parts that Split returns.
func Parse(text string) (*Document, error) {
	d := &Document{original: text, text: byteOrderMark.ReplaceAllString(text, "$1")}
	// The parser misplaces comments that end in a carriage return.
	decoder := yaml.NewDecoder(bytes.NewReader(yamljson.Readable([]byte(strings.ReplaceAll(d.text, "\r\n", "\n")))))
	if err := decoder.Decode(&d.tree); errors.Is(err, io.EOF) {
		return d, nil
	} else if err != nil {
		return nil, err
	}
	// The parser stops at the end of a value, and a rewrite would lose the rest.
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows its end; check the indentation, and give each object a file or a YAML document of its own")
	}
	return d, nil
}

// Data returns what Expand makes of the document, or nil if it is empty.
func (d *Document) Data() (*yaml.Node, error) {
	if len(d.tree.Content) == 0 {
		return nil, nil
	}
	return Expand(d.tree.Content[0])
}

// New returns the text of a document that holds data, which has no aliases.
func New(data *yaml.Node) (string, error) {
	return layout{indent: 2, newline: "\n"}.encodeExactly(data)
}

// encodeExactly gives up more and more of data's form until the text reads back
// right. The library gets some block scalars, and some places for a comment, wrong.
func (l layout) encodeExactly(data *yaml.Node) (string, error) {
	data = expand(data)
	for _, simplify := range []func(*yaml.Node){
		func(node *yaml.Node) {
			// A function on the same library would add line breaks to a folded one.
			if node.Style&yaml.FoldedStyle != 0 {
				node.Style = yaml.LiteralStyle
			}
		},
		func(node *yaml.Node) {
			if node.ShortTag() == nullTag {
				node.Value = "null"
			} else if strings.ContainsAny(node.Value, "\n\u0085\u2028\u2029") {
				node.Style = yaml.DoubleQuotedStyle
			}
		},
		func(node *yaml.Node) { node.HeadComment, node.LineComment, node.FootComment = "", "", "" },
	} {
		walk(data, simplify)
		if text, err := l.encode(data); err == nil && holds(text, data) {
			return text, nil
		}
	}
	return "", errUnwritable
}

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

// With returns the document's text, changed to hold data, which has no aliases.
// New comments in data are added. Keys keep their order.
func (d *Document) With(data *yaml.Node) (string, error) {
	old := d.tree.Content[0]
	merged := (&merger{text: d.text, kept: map[*yaml.Node]bool{}, gained: gainedComments(old, data)}).merge(old, data)
	if merged == old {
		return d.original, nil
	}
	e := &editor{layout: layoutOf(d.text, old)}
	ended := strings.HasSuffix(d.text, "\n")
	e.lines = slices.Collect(strings.Lines(d.text))
	if !ended {
		e.lines[len(e.lines)-1] += e.newline
	}

	// YAML has more forms than the editor knows, so a result counts only if it reads back right.
	if lines, ok := e.edit(old, merged, 0, len(e.lines)); ok {
		text := strings.Join(lines, "")
		if cut := strings.TrimSuffix(text, e.newline); !ended && holds(cut, data) {
			return cut, nil
		}
		if holds(text, data) {
			return text, nil
		}
	}
	whole := d.tree
	whole.Content = []*yaml.Node{merged}
	text, err := e.encode(&whole)
	if err != nil || !holds(text, data) {
		text, err = e.encodeExactly(merged)
	}
	if err != nil || !holds(text, data) {
		return "", errUnwritable
	}
	if marker.MatchString(d.text) {
		text = "---" + e.newline + text
	}
	return text, nil
}

func holds(text string, data *yaml.Node) bool {
	d, err := Parse(text)
	if err != nil {
		return false
	}
	got, err := d.Data()
	return err == nil && same(data, got)
}

// A layout is a document's habits, which new lines follow.
type layout struct {
	indent int
	// compact says that a sequence's dashes are level with its key.
	compact bool
	newline string
}

func layoutOf(text string, root *yaml.Node) layout {
	l, seenSequence := layout{newline: Newline(text)}, false
	walk(root, func(node *yaml.Node) {
		for _, each := range entries(node) {
			if each.key != nil && each.value.Style&yaml.FlowStyle == 0 && len(each.value.Content) > 0 {
				depth := each.value.Content[0].Column - each.key.Column
				if each.value.Kind == yaml.MappingNode {
					l.indent = cmp.Or(l.indent, depth)
				} else if !seenSequence {
					l.compact, seenSequence = depth <= len("- "), true
				}
			}
		}
	})
	l.indent = min(max(l.indent, 2), 8)
	return l
}

// Newline returns the line ending that most of a text has.
func Newline(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

func (l layout) encode(node *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(l.indent)
	if l.compact {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(node); err != nil {
		return "", err
	}
	err := encoder.Close()
	return strings.ReplaceAll(text.String(), "\n", l.newline), err
}
