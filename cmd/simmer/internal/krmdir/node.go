package krmdir

import (
	"cmp"
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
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

// sameData reports whether two expanded nodes mean the same to kubectl.
func sameData(a, b *yaml.Node) bool { return dataOf(a) == dataOf(b) }

// dataOf returns a text that is equal for nodes with equal data. fmt sorts a map's keys.
func dataOf(node *yaml.Node) string { return fmt.Sprintf("%#v", manifest.Data(node)) }
