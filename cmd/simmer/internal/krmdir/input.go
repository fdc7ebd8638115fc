package krmdir

import (
	"bytes"
	"fmt"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
)

// Input returns the ResourceList of the resources, with a functionConfig unless that is nil.
func (f *Folder) Input(functionConfig *yaml.RNode) ([]byte, error) {
	var items []*yaml.RNode
	for i, r := range f.resources {
		// kyaml would replace them in silence.
		if given := lookup(r.node, "metadata", "annotations"); given != nil && given.Kind != yaml.MappingNode && given.Tag != yaml.NodeTagNull {
			return nil, fmt.Errorf("%s:%d: metadata.annotations is not a mapping", r.file.path, given.Line)
		}
		item := yaml.NewRNode(r.node).Copy()
		if err := annotate(item, r.file.path, strconv.Itoa(r.index), strconv.Itoa(i+1)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", r.file.path, r.node.Line, err)
		}
		if err := makeEncodable(item); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", r.file.path, r.node.Line, err)
		}
		items = append(items, item)
	}
	var input bytes.Buffer
	writer := kio.ByteWriter{
		Writer: &input, KeepReaderAnnotations: true, FunctionConfig: functionConfig,
		WrappingAPIVersion: kio.ResourceListAPIVersion, WrappingKind: kio.ResourceListKind,
	}
	err := writer.Write(items)
	return input.Bytes(), err
}

// makeEncodable gives root a style that kio writes without changing its data.
func makeEncodable(root *yaml.RNode) error {
	_, err := encodeYAML(root, yaml.CompactSequenceStyle)
	return err
}

// ParseConfig reads a file that holds one functionConfig.
func ParseConfig(content []byte) (*yaml.RNode, error) {
	text, err := charset.Decode(content)
	if err != nil {
		return nil, err
	}
	var found []*yaml.RNode
	for _, d := range manifest.Split(string(text)) {
		root, err := d.Node()
		if err != nil {
			return nil, err
		}
		if root != nil {
			found = append(found, root)
		}
	}
	if len(found) != 1 || found[0].YNode().Kind != yaml.MappingNode {
		return nil, fmt.Errorf("it must hold one object, such as a ConfigMap, and holds %d documents", len(found))
	}
	return found[0], makeEncodable(found[0])
}
