package krmdir

import (
	"errors"

	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// readerAnnotations tell a function where a resource came from. Older functions know only the legacy ones.
//
//nolint:staticcheck // They are deprecated, and still in use.
var readerAnnotations = []string{
	kioutil.PathAnnotation, kioutil.IndexAnnotation, kioutil.IdAnnotation,
	kioutil.LegacyPathAnnotation, kioutil.LegacyIndexAnnotation, kioutil.LegacyIdAnnotation,
}

func annotate(item *yaml.RNode, path, index, id string) error {
	for i, value := range []string{path, index, id, path, index, id} {
		if err := item.PipeE(yaml.SetAnnotation(readerAnnotations[i], value)); err != nil {
			return err
		}
	}
	return nil
}

func annotation(item *yaml.Node, key string) string {
	return scalar(item, "metadata", "annotations", key)
}

// unannotate undoes annotate. original is what the file held, or nil for a new resource.
func unannotate(item, original *yaml.Node) error {
	annotations, before := lookup(item, "metadata", "annotations"), lookup(original, "metadata", "annotations")
	if annotations == nil || annotations.Kind != yaml.MappingNode {
		return nil
	}
	var errs []error
	for _, key := range readerAnnotations {
		errs = append(errs, set(annotations, key, lookup(before, key)))
	}
	if len(annotations.Content) == 0 {
		if before != nil && len(before.Content) > 0 {
			before = nil
		}
		errs = append(errs, set(lookup(item, "metadata"), "annotations", before))
	}
	return errors.Join(errs...)
}

// set gives a mapping's key a copy of value, which may be null. A nil value removes the key.
func set(mapping *yaml.Node, key string, value *yaml.Node) error {
	if value == nil {
		return yaml.NewRNode(mapping).PipeE(yaml.Clear(key))
	}
	return yaml.NewRNode(mapping).PipeE(yaml.MapEntrySetter{Key: yaml.NewStringRNode(key), Value: yaml.NewRNode(value).Copy()})
}
