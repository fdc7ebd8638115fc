// Command apiref writes the API's reference pages from the resource definitions. make generate runs it.
//
//	apiref DEFINITIONS OUTPUT
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apiref DEFINITIONS OUTPUT")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(definitions, output string) error {
	kinds, err := readKinds(definitions)
	if err != nil {
		return err
	}
	pages := map[string]string{"api.md": indexPage(kinds)}
	for _, kind := range kinds {
		pages[kind.page()] = kindPage(kind)
	}
	for name, text := range pages {
		if err := os.WriteFile(filepath.Join(output, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// A kind is a definition, and the schema of its one version.
type kind struct {
	apiextensions.CustomResourceDefinitionSpec
	schema *apiextensions.JSONSchemaProps
}

func (k kind) page() string { return strings.ToLower(k.Names.Kind) + ".md" }

func readKinds(dir string) ([]kind, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var kinds []kind
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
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
