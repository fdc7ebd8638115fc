package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"simmer.dev/simmer/internal/testutil/markdown"
)

// A field is one property of a schema.
type field struct {
	apiextensions.JSONSchemaProps
	// path is what kubectl explain takes after the kind, as in spec.scaling.
	name, path string
	required   bool
}

// fields returns a kind's own top-level fields, without those that every Kubernetes object has.
func (k kind) fields() []field {
	return slices.DeleteFunc(field{JSONSchemaProps: *k.schema}.children(), func(f field) bool {
		return f.name == "apiVersion" || f.name == "kind" || f.name == "metadata"
	})
}

// children returns the fields of an object, or of a list's objects, by name.
func (f field) children() (children []field) {
	object := f.JSONSchemaProps
	if f.Items != nil {
		object = *f.Items.Schema
	}
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		path := strings.TrimPrefix(f.path+"."+name, ".")
		children = append(children, field{object.Properties[name], name, path, slices.Contains(object.Required, name)})
	}
	return children
}

// flatten returns fields, each followed by all that it holds.
func flatten(fields []field) (all []field) {
	for _, f := range fields {
		all = append(append(all, f), flatten(f.children())...)
	}
	return all
}

func typeName(s apiextensions.JSONSchemaProps) string {
	switch {
	case s.Items != nil:
		return "list of " + typeName(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		return "map of " + typeName(*s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "quantity"
	case strings.Contains(s.Pattern, "(ms|s|m|h)"):
		return "duration"
	case s.Format == "date-time":
		return "time"
	case s.Format == "byte":
		return "base64"
	default:
		return s.Type
	}
}

// bounds returns in words what the schema asks of a value.
func bounds(s apiextensions.JSONSchemaProps) []string {
	var values []string
	for _, value := range s.Enum {
		values = append(values, markdown.Code(strings.Trim(string(value.Raw), `"`)))
	}
	words := []string{
		strings.Join(values, ", "),
		span(s.Minimum, s.Maximum, ""),
		span(s.MinLength, s.MaxLength, " characters"),
		span(s.MinItems, s.MaxItems, " items"),
		span(s.MinProperties, s.MaxProperties, " entries"),
	}
	if s.Pattern != "" && typeName(s) == "string" {
		words = append(words, "matches "+markdown.Code(s.Pattern))
	}
	if s.Items != nil {
		for _, each := range bounds(*s.Items.Schema) {
			words = append(words, "each "+each)
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func span[N int64 | float64](low, high *N, unit string) string {
	switch {
	case low != nil && high != nil:
		return fmt.Sprintf("%d to %d%s", int64(*low), int64(*high), unit)
	case high != nil:
		return fmt.Sprintf("at most %d%s", int64(*high), unit)
	case low != nil && *low == 1 && unit != "":
		return "not empty"
	case low != nil:
		return fmt.Sprintf("at least %d%s", int64(*low), unit)
	default:
		return ""
	}
}
