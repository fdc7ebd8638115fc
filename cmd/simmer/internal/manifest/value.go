package manifest

import (
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// kubectl reads YAML 1.1, in which these words are booleans unless they are quoted.
var yaml11Booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// Data returns what an expanded node means to kubectl.
func Data(node *yaml.Node) any {
	truth, isBoolean := yaml11Booleans[node.Value]
	switch {
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = Data(item)
		}
		return items
	case node.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			fields[nameOf(pair[0])] = Data(pair[1])
		}
		return fields
	case isBoolean && node.Style == 0:
		return truth
	case node.Tag == yaml.NodeTagString || node.Tag == "!!timestamp":
		return node.Value
	}
	var scalar any
	_ = node.Decode(&scalar) // Expand has refused a value that does not fit its tag.
	return scalar
}

// nameOf returns a key as it is in JSON.
func nameOf(key *yaml.Node) string {
	if data := Data(key); data != nil {
		return fmt.Sprint(data)
	}
	return key.Value
}
