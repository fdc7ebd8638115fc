package krmdir

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
)

// restore gives item the comments, the order of keys and the spelling of values that it had
// in its file, since many functions drop them. Comments that the function added stay.
//
// kyaml's CopyComments is not enough. It pairs a list's items by position, so a container's
// comments go to one that is put before it, and it leaves a "yes" that went through JSON a string.
func restore(item, original *yaml.Node) {
	added := addedComments{}
	added.count(item, 1)
	added.count(original, -1)
	// The parser may attach a comment to another node than the one that it was written with.
	manifest.Walk(item, func(node *yaml.Node) {
		node.HeadComment = added.or(node.HeadComment, "")
		node.FootComment = added.or(node.FootComment, "")
	})
	added.restore(item, original)
}

// addedComments holds how many more times each line of comment is in the item than in the original.
type addedComments map[string]int

func (a addedComments) count(root *yaml.Node, step int) {
	manifest.Walk(root, func(node *yaml.Node) {
		for line := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
			a[strings.TrimSpace(line)] += step
		}
	})
	delete(a, "")
}

// or returns comment if the function added any of it, and otherwise fallback.
func (a addedComments) or(comment, fallback string) string {
	for line := range strings.Lines(comment) {
		if a[strings.TrimSpace(line)] > 0 {
			return comment
		}
	}
	return fallback
}

func (a addedComments) restore(node, original *yaml.Node) {
	node.HeadComment = a.or(node.HeadComment, original.HeadComment)
	node.LineComment = a.or(node.LineComment, original.LineComment)
	node.FootComment = a.or(node.FootComment, original.FootComment)
	switch {
	case node.Kind != original.Kind:
		return
	case node.Kind == yaml.MappingNode:
		a.restoreFields(node, original)
	case node.Kind == yaml.SequenceNode:
		a.restoreItems(node.Content, original.Content)
	case sameData(node, original):
		node.Value, node.Tag, node.Style = original.Value, original.Tag, original.Style
	}
	// An empty collection is in flow style only because it has no other.
	if node.Kind != yaml.ScalarNode && (len(original.Content) > 0 || len(node.Content) == 0 || original.LineComment != "") {
		node.Style = original.Style
	}
}

func (a addedComments) restoreFields(mapping, original *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		field := yaml.NewRNode(original).Field(key.Value)
		if field == nil {
			continue
		}
		a.restore(key, field.Key.YNode())
		a.restore(value, field.Value.YNode())
		key.Tag, key.Style = field.Key.YNode().Tag, field.Key.YNode().Style
	}
	yaml.SyncMapNodesOrder(yaml.NewRNode(original), yaml.NewRNode(mapping))
}

func (a addedComments) restoreItems(items, originals []*yaml.Node) {
	equal := func(i, j int) bool { return sameData(items[i], originals[j]) }
	sameName := func(i, j int) bool {
		name := scalar(items[i], "name")
		return name != "" && name == scalar(originals[j], "name")
	}
	samePlace := func(i, j int) bool { return i == j }
	for i, j := range pairUp(len(items), len(originals), equal, sameName, samePlace) {
		a.restore(items[i], originals[j])
	}
}

// pairUp maps the index of an item to that of its original. Each test pairs what those before it left.
func pairUp(items, originals int, tests ...func(i, j int) bool) map[int]int {
	pairs, taken := map[int]int{}, make([]bool, originals)
	for _, alike := range tests {
		for i := range items {
			if _, paired := pairs[i]; paired {
				continue
			}
			for j := range originals {
				if !taken[j] && alike(i, j) {
					pairs[i], taken[j] = j, true
					break
				}
			}
		}
	}
	return pairs
}
