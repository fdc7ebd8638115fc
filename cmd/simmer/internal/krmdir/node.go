package krmdir

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// lookup returns the value at a path of keys, or nil. Unlike kyaml's getters, it accepts a node of any shape.
func lookup(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		field := yaml.NewRNode(node).Field(key)
		if field == nil {
			return nil
		}
		node = field.Value.YNode()
	}
	return node
}

// scalar returns the scalar at a path of keys, or "".
func scalar(node *yaml.Node, keys ...string) string {
	if value := lookup(node, keys...); value != nil && value.ShortTag() != yaml.NodeTagNull {
		return value.Value
	}
	return ""
}

func isResource(node *yaml.Node) bool {
	return scalar(node, "apiVersion") != "" && scalar(node, "kind") != "" &&
		cmp.Or(scalar(node, "metadata", "name"), scalar(node, "metadata", "generateName")) != ""
}

// isList reports whether node only wraps its items, as what kubectl prints does.
func isList(node *yaml.Node) bool {
	items := lookup(node, "items")
	return strings.HasSuffix(scalar(node, "kind"), "List") && items != nil && items.Kind == yaml.SequenceNode && !isResource(node)
}

// sameData reports whether two nodes that have no aliases hold the same data.
func sameData(a, b *yaml.Node) bool {
	if b == nil || a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return false
	}
	switch a.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(a.Content, 2) {
			if !sameData(pair[1], lookup(b, pair[0].Value)) {
				return false
			}
		}
		return true
	case yaml.SequenceNode:
		return slices.EqualFunc(a.Content, b.Content, sameData)
	}
	// To Kubernetes, as to JSON, a date is a string.
	if a.Value == b.Value && (a.ShortTag() == b.ShortTag() || a.ShortTag() == "!!timestamp" || b.ShortTag() == "!!timestamp") {
		return true
	}
	return dataOf(a) == dataOf(b)
}

// dataOf returns a text that is equal for nodes with equal data. fmt sorts a map's keys.
func dataOf(node *yaml.Node) string {
	var data any
	_ = node.Decode(&data) // manifest.Expand has decoded it before.
	return fmt.Sprintf("%#v", data)
}
