package manifest

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/x/jsonnode"
)

// Node returns the document as kio reads it, with comments and with aliases expanded,
// or nil if it has no data. Each node has its line in the file.
func (d Document) Node() (*yaml.RNode, error) {
	text, line, parse := d.Comments+d.Text, d.Line-strings.Count(d.Comments, "\n"), parseYAMLNode
	if d.IsJSON {
		text, line, parse = d.Text, d.Line, parseJSONNode
	}
	root, err := parseAt(text, line, parse)
	if err != nil || root == nil {
		return nil, err
	}
	Walk(root.Document(), func(node *yaml.Node) { node.Line += line - 1 })
	return root, nil
}

func parseYAMLNode(text string) (*yaml.RNode, error) {
	// kio drops all that follows the first value.
	if err := decodeOnlyValue(yaml.NewDecoder(strings.NewReader(text)).Decode); err != nil {
		return nil, err
	}
	// It would also take a certificate's dashes for a marker. Inside quotes, an indent means nothing.
	text = strings.ReplaceAll(text, "\n-----", "\n -----")
	reader := kio.ByteReader{Reader: strings.NewReader(text), OmitReaderAnnotations: true, DisableUnwrapping: true}
	roots, err := reader.Read()
	if err != nil || len(roots) == 0 {
		return nil, err
	}
	return roots[0], Expand(roots[0].YNode())
}

func parseJSONNode(text string) (*yaml.RNode, error) {
	root, err := jsonnode.Decode([]byte(text))
	if err != nil {
		return nil, err
	}
	return yaml.NewRNode(root), Expand(root)
}

// Expand replaces aliases and merge keys with copies, so that a change in one place does not
// show in another. It refuses repeated keys, and aliases that loop or multiply beyond reason.
func Expand(root *yaml.Node) error {
	if err := root.Decode(new(any)); err != nil {
		return err
	}
	return expand(root)
}

// expand works from the leaves up, since DeAnchor does not follow a merge of a merge.
// It also keeps the comments of aliases and merge keys, which DeAnchor drops.
func expand(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		alias := *node
		*node = *yaml.CopyYNode(alias.Alias)
		node.HeadComment, node.LineComment, node.FootComment = alias.HeadComment, alias.LineComment, alias.FootComment
	}
	node.Anchor = ""
	for _, child := range node.Content {
		if err := expand(child); err != nil {
			return err
		}
	}
	merge := yaml.NewRNode(node).Field("<<")
	if merge == nil || merge.Key.YNode().Tag != yaml.MergeTag {
		return nil
	}
	if err := yaml.NewRNode(node).DeAnchor(); err != nil || len(node.Content) == 0 {
		return err
	}
	key, first := merge.Key.YNode(), node.Content[0]
	comments := []string{key.HeadComment, key.LineComment, merge.Value.YNode().LineComment, key.FootComment, first.HeadComment}
	first.HeadComment = strings.Join(slices.DeleteFunc(comments, func(comment string) bool { return comment == "" }), "\n")
	return nil
}

// Walk visits a node and all below it.
func Walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		Walk(child, visit)
	}
}
