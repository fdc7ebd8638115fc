package manifest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// A few lines of aliases can multiply to billions of nodes. These bound the copies in one document, as go-yaml does.
const (
	maxCopiesPerNode = 100       // +limit=manifest-alias-ratio
	maxCopies        = 2_000_000 // +limit=manifest-alias-values
)

// Walk visits a node and all below it.
func Walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		Walk(child, visit)
	}
}

// Expand replaces aliases and merge keys with copies, so that a change in one place does not show in
// another. It refuses a repeated key, which kubectl would drop in silence and is often a forgotten "---".
//
// kyaml's DeAnchor drops comments, and merges otherwise than kubectl does.
func Expand(root *yaml.Node) error {
	written := 0
	Walk(root, func(*yaml.Node) { written++ })
	e := expander{open: sets.New[*yaml.Node](), copiesLeft: min(written*maxCopiesPerNode, maxCopies)}
	return e.expand(root)
}

type expander struct {
	// open has the nodes around the one in hand.
	open       sets.Set[*yaml.Node]
	copiesLeft int
}

func (e *expander) expand(node *yaml.Node) error {
	node.Anchor = ""
	switch {
	case node.Kind == yaml.AliasNode:
		return e.replaceAlias(node)
	case node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle != 0:
		if err := node.Decode(new(any)); err != nil {
			return fmt.Errorf("line %d: the value does not fit its tag %s", node.Line, node.Tag)
		}
	}
	e.open.Insert(node)
	defer e.open.Delete(node)
	for _, child := range node.Content {
		if err := e.expand(child); err != nil {
			return err
		}
	}
	if node.Kind == yaml.MappingNode {
		return mergeKeys(node)
	}
	return nil
}

func (e *expander) replaceAlias(node *yaml.Node) error {
	alias := *node
	if e.open.Has(alias.Alias) {
		return fmt.Errorf("line %d: the anchor %q contains itself", alias.Line, alias.Value)
	}
	// The anchor may be outside the root, as in a function's config.
	if err := e.expand(alias.Alias); err != nil {
		return err
	}
	*node = *yaml.CopyYNode(alias.Alias)
	Walk(node, func(copied *yaml.Node) {
		copied.HeadComment, copied.LineComment, copied.FootComment = "", "", ""
		e.copiesLeft--
	})
	if e.copiesLeft < 0 {
		return fmt.Errorf("line %d: the document's aliases stand for too much data", alias.Line)
	}
	node.HeadComment, node.LineComment, node.FootComment = alias.HeadComment, alias.LineComment, alias.FootComment
	return nil
}

// mergeKeys lets the later of a merged key and a written one win, as kubectl does.
func mergeKeys(mapping *yaml.Node) error {
	var pairs []*yaml.Node
	var comments []string
	written := sets.New[string]()
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key is a mapping or a list", key.Line)
		case written.Has(nameOf(key)):
			return fmt.Errorf(`line %d: the key %q is already defined; remove one, or put "---" between two objects`, key.Line, nameOf(key))
		case key.Tag != yaml.MergeTag:
			written.Insert(nameOf(key))
			pairs = append(pairs, pair...)
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range slices.Backward(sources) {
			if source.Kind != yaml.MappingNode {
				return fmt.Errorf(`line %d: "<<" needs a mapping, or a list of them`, key.Line)
			}
			pairs = append(pairs, source.Content...)
		}
		comments = append(comments, key.HeadComment, key.LineComment, value.LineComment, key.FootComment)
	}

	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(pairs, 2) {
		last[nameOf(pair[0])] = pair[0]
	}
	mapping.Content = nil
	for pair := range slices.Chunk(pairs, 2) {
		if last[nameOf(pair[0])] == pair[0] {
			mapping.Content = append(mapping.Content, pair...)
		}
	}
	if len(comments) > 0 && len(mapping.Content) > 0 {
		first := mapping.Content[0]
		first.HeadComment = JoinComments(append(comments, first.HeadComment)...)
	}
	return nil
}

// JoinComments makes one comment of those that are not empty.
func JoinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(comment string) bool { return comment == "" }), "\n")
}
