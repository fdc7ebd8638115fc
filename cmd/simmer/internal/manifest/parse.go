package manifest

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/x/jsonnode"
)

// Parse returns the root of each document in a file that has any data, with its aliases expanded.
func Parse(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for _, d := range Split(text) {
		root, err := d.Node()
		if err != nil {
			return nil, err
		}
		if root == nil {
			continue
		}
		// JSON has no aliases, and people repeat a key such as "//" for want of comments.
		if !d.IsJSON {
			if err := Expand(root.YNode()); err != nil {
				return nil, err
			}
		}
		roots = append(roots, root.YNode())
	}
	return roots, nil
}

var indents = regexp.MustCompile(`(?m)^[\t\p{Z}]+`)

// Node parses the document, and returns nil if it has no data. Comments stay, and
// each node has its line in the file. An error has its line and any likely cause.
func (d Document) Node() (*yaml.RNode, error) {
	root, first, err := d.parse()
	if err != nil || root == nil {
		return nil, err
	}
	Walk(root.Document(), func(node *yaml.Node) { node.Line += first - 1 })
	return root, nil
}

// parse also returns the line of the file from which the nodes count theirs.
func (d Document) parse() (*yaml.RNode, int, error) {
	if d.IsJSON {
		root, err := jsonnode.Decode([]byte(d.Text))
		return yaml.NewRNode(root), d.Line, err
	}
	// The parser refuses a tab before a comment, and places a fault otherwise if its block is on the first line.
	text := "\n" + indents.ReplaceAllString(d.Comments, "") + d.Text
	first := d.Line - strings.Count(d.Comments, "\n") - 1
	root, err := parseYAML(text)
	if err != nil {
		return nil, 0, placeFault(err, text, first)
	}
	return root, first, nil
}

func parseYAML(text string) (*yaml.RNode, error) {
	// kio would take a certificate's dashes for a marker. Inside quotes, an indent means nothing.
	text = strings.ReplaceAll(text, "\n---", "\n ---")
	// kubectl ends the last line, which shows in a block scalar.
	text = strings.TrimSuffix(text, "\n") + "\n"
	reader := kio.ByteReader{Reader: strings.NewReader(text), OmitReaderAnnotations: true, DisableUnwrapping: true}
	roots, err := reader.Read()
	if err != nil || len(roots) == 0 {
		return nil, cmp.Or(errors.Unwrap(err), err) // kio's prefix adds nothing.
	}
	// kio drops whatever follows the first value. A mapping that is not indented runs to the end.
	root := roots[0].YNode()
	runsToEnd := root.Style == 0 && len(root.Content) > 0 && root.Content[0].Column == 1
	if !runsToEnd && !hasOneValue(text) {
		return nil, errors.New("more follows its end; check the indentation, and give each object a file or a YAML document of its own")
	}
	return roots[0], nil
}

func hasOneValue(text string) bool {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	return decoder.Decode(&yaml.Node{}) == nil && errors.Is(decoder.Decode(&yaml.Node{}), io.EOF)
}
