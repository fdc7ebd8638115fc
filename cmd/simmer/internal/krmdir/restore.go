package krmdir

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
)

// commentChanges returns how many more times each line of comment is in item than in original.
func commentChanges(item, original *yaml.Node) map[string]int {
	changes := map[string]int{}
	for root, step := range map[*yaml.Node]int{item: 1, original: -1} {
		manifest.Walk(root, func(node *yaml.Node) {
			for line := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
				changes[strings.TrimSpace(line)] += step
			}
		})
	}
	delete(changes, "")
	return changes
}

// restore gives node the order of keys and the spelling of values that original has,
// and those of its comments that the function dropped.
//
// kyaml's CopyComments stops at a field that has changed its type, gives a container's comments
// to one that is put before it, and leaves a "yes" that went through JSON a string.
func restore(node, original *yaml.Node, comments map[string]int) {
	for to, from := range map[*string]string{
		&node.HeadComment: original.HeadComment, &node.LineComment: original.LineComment, &node.FootComment: original.FootComment,
	} {
		if first, _, _ := strings.Cut(from, "\n"); *to == "" && comments[strings.TrimSpace(first)] < 0 {
			*to = from
		}
	}
	switch {
	case node.Kind != original.Kind:
		return
	case node.Kind == yaml.MappingNode:
		restoreFields(node, original, comments)
	case node.Kind == yaml.SequenceNode:
		name := func(item *yaml.Node) string { return scalar(item, "name") }
		inOrder := func(*yaml.Node) string { return "any" }
		for i, j := range pairUp(node.Content, original.Content, dataOf, name, inOrder) {
			restore(node.Content[i], original.Content[j], comments)
		}
	case sameData(node, original) || node.Value == original.Value && node.Tag == original.Tag:
		node.Value, node.Tag, node.Style = original.Value, original.Tag, original.Style
	case node.Style == 0 && needsQuotes.MatchString(node.Value):
		node.Style = original.Style // Without its quotes, Kubernetes would take "on" for true.
	}
	// An empty collection is in flow style only because it has no other.
	if node.Kind != yaml.ScalarNode && (len(original.Content) > 0 || len(node.Content) == 0 || original.LineComment != "") {
		node.Style = original.Style
	}
}

// restoreFields puts new fields last. kyaml's Field and SyncMapNodesOrder take time in the square of a mapping's size.
func restoreFields(node, original *yaml.Node, comments map[string]int) {
	left := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		left[pair[0].Value] = pair
	}
	var ordered []*yaml.Node
	for was := range slices.Chunk(original.Content, 2) {
		if pair := left[was[0].Value]; pair != nil {
			restore(pair[0], was[0], comments)
			restore(pair[1], was[1], comments)
			pair[0].Tag, pair[0].Style = was[0].Tag, was[0].Style
			ordered = append(ordered, pair...)
			delete(left, was[0].Value)
		}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if left[pair[0].Value] != nil {
			ordered = append(ordered, pair...)
		}
	}
	node.Content = ordered
}

// pairUp maps the index of an item to that of its original. Each key, unless it is empty, pairs what those before it left.
func pairUp(items, originals []*yaml.Node, keys ...func(*yaml.Node) string) map[int]int {
	pairs, taken := map[int]int{}, sets.New[int]()
	for _, key := range keys {
		free := map[string][]int{}
		for j, original := range originals {
			if !taken.Has(j) {
				free[key(original)] = append(free[key(original)], j)
			}
		}
		for i, item := range items {
			k := key(item)
			if _, paired := pairs[i]; !paired && k != "" && len(free[k]) > 0 {
				pairs[i], free[k] = free[k][0], free[k][1:]
				taken.Insert(pairs[i])
			}
		}
	}
	return pairs
}
