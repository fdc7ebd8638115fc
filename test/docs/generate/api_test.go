package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/checkout"
	"simmer.dev/simmer/internal/testutil/manualtest"
)

func TestEveryFieldIsDescribed(t *testing.T) {
	kinds, err := readKinds(os.DirFS(checkout.Path(".")))
	if err != nil || len(kinds) == 0 {
		t.Fatalf("read %d definitions: %v", len(kinds), err)
	}
	for _, kind := range kinds {
		if kind.schema.Description == "" {
			t.Errorf("kubectl explain says nothing of %s", kind.Names.Kind)
		}
		for _, field := range flatten(kind.fields()) {
			if field.Description == "" {
				t.Errorf("kubectl explain says nothing of %s.%s", kind.Names.Kind, field.path)
			}
		}
	}
}

// A field's comment is its description, and users know the field only by its JSON name.
// This reads the Go source, since the definitions also hold Kubernetes' own types.
func TestDescriptionsStartWithTheJSONName(t *testing.T) {
	for _, name := range manualtest.Files(t, "api/v1alpha1") {
		file, err := parser.ParseFile(token.NewFileSet(), name, manualtest.ReadFile(t, name), parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			field, ok := node.(*ast.Field)
			if !ok || field.Tag == nil || len(field.Names) == 0 || field.Names[0].Name == "Items" {
				continue
			}
			key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
			if !strings.HasPrefix(field.Doc.Text(), key+" ") {
				t.Errorf("%s: the comment on %s must start with %q", name, field.Names[0], key)
			}
		}
	}
}

func TestRowGivesTypeDefaultAndBounds(t *testing.T) {
	pages, err := generate(checkout.Path("."))
	if err != nil {
		t.Fatal(err)
	}
	for page, rows := range map[string][]string{
		"api/function.md": {
			"| `maxInstances` | integer | `32` | 1 to 5000 |",
			"| `environment` | string | required | 1 to 63 characters |",
			"| [`env`](#specenv) | list of object |  | at most 256 items |",
			"| `timeout` | duration | `\"60s\"` |  |",
		},
		"api/trigger.md": {"| `events` | list of string |  | each `added`, `modified`, `deleted` |"},
	} {
		for _, row := range rows {
			if !strings.Contains(pages[page], row) {
				t.Errorf("%s lacks the row %s", page, row)
			}
		}
	}
}
