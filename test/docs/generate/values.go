package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/internal/testutil/markdown"
)

//go:embed values.md.tmpl
var valuesTemplate string

// A valueSchema is the part of values.schema.json that the page shows.
type valueSchema struct {
	Ref              string `json:"$ref"`
	Type             any    // a name, or a list of names
	Enum             []string
	Minimum, Maximum *int64
	AnyOf            []valueSchema
	Properties       map[string]valueSchema
	Definitions      map[string]valueSchema
}

// A value is one key of values.yaml. If its schema has properties, it is a group of other values.
type value struct {
	path, comment string
	node          *yaml.Node
	schema        valueSchema
}

func (v value) isGroup() bool { return len(v.schema.Properties) > 0 }

// readValues returns the chart's values in the file's order, each group before what it holds.
func readValues(repo fs.FS) ([]value, error) {
	text, err := fs.ReadFile(repo, "manifests/chart/values.schema.json")
	if err != nil {
		return nil, err
	}
	var schema valueSchema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, fmt.Errorf("read values.schema.json: %w", err)
	}
	delete(schema.Properties, "global") // Helm passes it to every subchart.

	text, err = fs.ReadFile(repo, "manifests/chart/values.yaml")
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("read values.yaml: %w", err)
	}
	if len(document.Content) == 0 {
		return nil, errors.New("values.yaml is empty")
	}
	return valuesIn(value{node: document.Content[0], schema: schema}, schema.Definitions)
}

func valuesIn(group value, definitions map[string]valueSchema) (values []value, err error) {
	prefix := strings.TrimPrefix(group.path+".", ".")
	missing := maps.Clone(group.schema.Properties)
	for pair := range slices.Chunk(group.node.Content, 2) {
		key := pair[0]
		schema, known := group.schema.Properties[key.Value]
		if !known {
			return nil, fmt.Errorf("values.schema.json lacks %s", prefix+key.Value)
		}
		delete(missing, key.Value)
		if definition := definitions[path.Base(schema.Ref)]; schema.Ref != "" {
			definition.Ref = schema.Ref
			schema = definition
		}
		v := value{prefix + key.Value, yamlProse(key.HeadComment), pair[1], schema}
		values = append(values, v)
		if v.isGroup() {
			held, err := valuesIn(v, definitions)
			if err != nil {
				return nil, err
			}
			values = append(values, held...)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("values.yaml lacks %s", prefix+slices.Sorted(maps.Keys(missing))[0])
	}
	return values, nil
}

// A valuesSection is a top-level group, or the values that are in no group.
type valuesSection struct {
	Heading, Introduction string
	Rows                  []string
}

func valuesPage(text string, values []value) (string, error) {
	sections := []*valuesSection{{Heading: "General"}}
	var errs []error
	for _, v := range values {
		section := sections[0]
		if strings.Contains(v.path, ".") {
			section = sections[len(sections)-1]
		} else if v.isGroup() {
			sections = append(sections, &valuesSection{Heading: v.path, Introduction: v.comment})
			continue
		}
		if v.isGroup() {
			if v.comment != "" {
				section.Rows = append(section.Rows, row(markdown.Code(v.path), "", "", v.comment))
			}
			continue
		}
		if v.comment == "" {
			errs = append(errs, fmt.Errorf("values.yaml needs a comment above %s", v.path))
		}
		section.Rows = append(section.Rows, row(markdown.Code(v.path), v.schema.describe(), markdown.Code(flowStyle(v.node)), v.comment))
	}
	if len(errs) > 0 {
		return "", errors.Join(errs...)
	}
	return fill("manifests/chart/values.yaml and values.schema.json", text, nil, sections)
}

// flowStyle returns a default as YAML on one line.
func flowStyle(node *yaml.Node) string {
	var parts []string
	switch {
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, flowStyle(pair[0])+": "+flowStyle(pair[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, flowStyle(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Style == yaml.DoubleQuotedStyle:
		return `"` + node.Value + `"`
	default:
		return node.Value
	}
}

// describe returns a value's type and bounds in words.
func (s valueSchema) describe() string {
	if name := path.Base(s.Ref); name == "duration" || name == "quantity" {
		return name
	}
	if len(s.AnyOf) > 0 { // The schema uses it to allow an empty string too.
		return s.AnyOf[len(s.AnyOf)-1].describe()
	}
	if len(s.Enum) > 0 {
		choices := slices.DeleteFunc(slices.Clone(s.Enum), func(choice string) bool { return choice == "" })
		return "`" + strings.Join(choices, "`, `") + "`"
	}
	name := s.Type
	if names, ok := name.([]any); ok {
		name = names[0]
	}
	words := strings.NewReplacer("array", "list", "object", "map").Replace(fmt.Sprint(name))
	if bounds := span(s.Minimum, s.Maximum, ""); bounds != "" {
		words += ", " + bounds
	}
	return words
}
