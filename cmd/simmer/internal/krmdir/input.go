package krmdir

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
)

// readerAnnotations tell a function where a resource came from. Older functions know only the legacy ones.
//
//nolint:staticcheck // They are deprecated, and still in use.
var readerAnnotations = []string{
	kioutil.PathAnnotation, kioutil.IndexAnnotation, kioutil.IdAnnotation,
	kioutil.LegacyPathAnnotation, kioutil.LegacyIndexAnnotation, kioutil.LegacyIdAnnotation,
}

// resourceID returns the ID by which a function knows the resource at that index.
func resourceID(index int) string { return strconv.Itoa(index + 1) }

func annotation(item *yaml.Node, key string) string {
	return scalar(item, "metadata", "annotations", key)
}

func clearReaderAnnotations(item *yaml.Node) error {
	if given := lookup(item, "metadata", "annotations"); given != nil && given.Kind != yaml.MappingNode && given.Tag != yaml.NodeTagNull {
		return errors.New("metadata.annotations is not a mapping")
	}
	for _, key := range append(readerAnnotations, kioutil.SeqIndentAnnotation) {
		if err := yaml.NewRNode(item).PipeE(yaml.ClearAnnotation(key)); err != nil {
			return err
		}
	}
	dropEmptyAnnotations(item)
	return nil
}

// dropEmptyAnnotations does what kio will, but hands the field's comments to a neighbor.
func dropEmptyAnnotations(item *yaml.Node) {
	metadata := lookup(item, "metadata")
	field := yaml.NewRNode(metadata).Field("annotations")
	if field == nil || !field.Value.IsNilOrEmpty() || len(metadata.Content) == 2 {
		return
	}
	key, value := field.Key.YNode(), field.Value.YNode()
	comments := []string{key.HeadComment, key.LineComment, value.HeadComment, value.LineComment, value.FootComment, key.FootComment}
	at := slices.Index(metadata.Content, key)
	metadata.Content = slices.Delete(metadata.Content, at, at+2)
	if at < len(metadata.Content) {
		next := metadata.Content[at]
		next.HeadComment = manifest.JoinComments(append(comments, next.HeadComment)...)
	} else {
		last := metadata.Content[at-2]
		last.FootComment = manifest.JoinComments(last.FootComment, manifest.JoinComments(comments...))
	}
}

// Input returns the ResourceList of the resources, with a functionConfig unless that is nil.
func (f *Folder) Input(functionConfig *yaml.RNode) ([]byte, error) {
	var items []*yaml.RNode
	for i, r := range f.resources {
		item := yaml.NewRNode(r.node).Copy()
		values := []string{r.file.path, strconv.Itoa(r.index), resourceID(i)}
		for i, key := range readerAnnotations {
			if err := item.PipeE(yaml.SetAnnotation(key, values[i%len(values)])); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", r.file.path, r.node.Line, err)
			}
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

// ParseConfig reads a file that holds one functionConfig.
func ParseConfig(content []byte) (*yaml.RNode, error) {
	text, err := charset.Decode(content)
	if err != nil {
		return nil, err
	}
	roots, err := manifest.Parse(string(text))
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 || roots[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("it must hold one object, such as a ConfigMap, and holds %d documents", len(roots))
	}
	manifest.Walk(roots[0], makeEncodable)
	return yaml.NewRNode(roots[0]), nil
}
