package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"simmer.dev/simmer/internal/manualtest"
)

// declarations returns the names of a file's functions, types, values and fields.
func declarations(t *testing.T, name string) sets.Set[string] {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), name, manualtest.ReadFile(t, name), 0)
	if err != nil {
		t.Fatal(err)
	}
	declared := sets.New[string]()
	for node := range ast.Preorder(file) {
		var names []*ast.Ident
		switch node := node.(type) {
		case *ast.FuncDecl:
			names = []*ast.Ident{node.Name}
		case *ast.TypeSpec:
			names = []*ast.Ident{node.Name}
		case *ast.ValueSpec:
			names = node.Names
		case *ast.Field:
			names = node.Names
		}
		for _, name := range names {
			declared.Insert(name.Name)
		}
	}
	return declared
}

func TestContributingNamesWhatTheCodeDeclares(t *testing.T) {
	page, count := manualtest.Read(t, "CONTRIBUTING.md"), 0
	for _, link := range page.Links {
		file, _ := resolve(t, page, link)
		if path.Ext(file) != ".go" || !token.IsIdentifier(link.Text) || !strings.Contains(page.Source, "[`"+link.Text+"`]("+link.Target) {
			continue
		}
		count++
		if !declarations(t, file).Has(link.Text) {
			t.Errorf("%s does not declare %s", file, link.Text)
		}
	}
	if count == 0 {
		t.Error("found no name")
	}
}

// Whatever treats an existing kind specially is likely to need a case for a new one.
func TestGuidesLeadToEveryPackageThatHandlesAKind(t *testing.T) {
	text := manualtest.ReadFile(t, "CONTRIBUTING.md")
	for heading, handling := range map[string]*regexp.Regexp{
		"Add a runtime":      regexp.MustCompile(`\bapi\.RuntimeNode\b`),
		"Add a source":       regexp.MustCompile(`\.OCI\b`),
		"Add a trigger kind": regexp.MustCompile(`[sS]pec\.NATS\b`),
	} {
		_, guide, _ := strings.Cut(text, "\n## "+heading+"\n")
		guide, _, _ = strings.Cut(guide, "\n## ")
		packages := sets.New[string]()
		for _, name := range manualtest.Files(t, ".") {
			if isProductCode(name) && handling.MatchString(manualtest.ReadFile(t, name)) {
				packages.Insert(path.Dir(name))
			}
		}
		if len(packages) == 0 {
			t.Errorf("no code matches %s", handling)
		}
		for folder := range packages {
			if !regexp.MustCompile(`\]\(` + folder + `(/[^/)]+)?\)`).MatchString(guide) {
				t.Errorf("the guide %q does not lead to %s, which has %s", heading, folder, handling)
			}
		}
	}
}
