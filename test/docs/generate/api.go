package main

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/internal/testutil/markdown"
)

const (
	definitionsDir = "manifests/chart/definitions"
	apiSource      = "the types in api/v1alpha1"
)

const introduction = `# API reference

These pages describe every kind and field. ` + "`kubectl explain`" + ` gives the same descriptions, as in ` + "`kubectl explain sfn.spec.scaling`" + `.
A duration is a number and a unit (ms, s, m or h), such as 90s or 1h30m. A quantity is written as in Kubernetes, such as 500m or 1Gi.
The column Default shows what the API server fills in. A default that Simmer applies later is in the description.`

// A kind is a definition, and the schema of its one version.
type kind struct {
	apiextensions.CustomResourceDefinitionSpec
	schema *apiextensions.JSONSchemaProps
}

func (k kind) page() string { return strings.ToLower(k.Names.Kind) + ".md" }

func readKinds(repo fs.FS) ([]kind, error) {
	files, err := fs.ReadDir(repo, definitionsDir)
	if err != nil {
		return nil, err
	}
	var kinds []kind
	for _, file := range files {
		text, err := fs.ReadFile(repo, path.Join(definitionsDir, file.Name()))
		if err != nil {
			return nil, err
		}
		var definition apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &definition); err != nil {
			return nil, fmt.Errorf("read %s: %w", file.Name(), err)
		}
		if count := len(definition.Spec.Versions); count != 1 {
			return nil, fmt.Errorf("%s has %d versions, and a page can describe only one", file.Name(), count)
		}
		kinds = append(kinds, kind{definition.Spec, definition.Spec.Versions[0].Schema.OpenAPIV3Schema})
	}
	return kinds, nil
}

func indexPage(kinds []kind) string {
	var page strings.Builder
	fmt.Fprintf(&page, "%s\n\n%s\n\n| Kind | Version | Scope | Names for kubectl |\n|---|---|---|---|\n", markdown.Generated(apiSource), introduction)
	for _, k := range kinds {
		names := append([]string{k.Names.Plural + "." + k.Group}, k.Names.ShortNames...)
		fmt.Fprintf(&page, "| [%s](%s) | `%s/%s` | %s | `%s` |\n", k.Names.Kind, k.page(), k.Group, k.Versions[0].Name, k.Scope, strings.Join(names, "`, `"))
	}
	return page.String()
}

func kindPage(k kind) string {
	var page strings.Builder
	fmt.Fprintf(&page, "%s\n\n# %s\n\n%s\n", markdown.Generated(apiSource), k.Names.Kind, summary(k.schema.Description))
	for _, rule := range k.schema.XValidations {
		fmt.Fprintf(&page, "\n%s.\n", markdown.Cell(rule.Message))
	}
	writeTable(&page, k.fields())
	for _, f := range flatten(k.fields()) {
		if children := f.children(); len(children) > 0 {
			fmt.Fprintf(&page, "\n## %s\n", f.path)
			writeTable(&page, children)
		}
	}
	return page.String()
}

func writeTable(page *strings.Builder, fields []field) {
	page.WriteString("\n| Field | Type | Default | Bounds | Description |\n|---|---|---|---|---|\n")
	for _, f := range fields {
		name, preset := markdown.Code(f.name), ""
		if len(f.children()) > 0 {
			name = fmt.Sprintf("[%s](#%s)", name, markdown.Anchor(f.path))
		}
		if f.Default != nil {
			preset = markdown.Code(string(f.Default.Raw))
		} else if f.required {
			preset = "required"
		}
		fmt.Fprintf(page, "| %s | %s | %s | %s | %s |\n", name, typeName(f.JSONSchemaProps), preset, strings.Join(bounds(f.JSONSchemaProps), "; "), summary(f.Description))
	}
}

// summary returns a description's first paragraph. Only those of Kubernetes' own types have more.
func summary(description string) string {
	first, _, _ := strings.Cut(description, "\n\n")
	return markdown.Cell(first)
}
