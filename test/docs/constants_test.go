package docs

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/internal/testutil/manualtest"
)

// unitsOnly gives each import the units of time and nothing else, which is all that a limit needs.
type unitsOnly struct{}

func (unitsOnly) Import(name string) (*types.Package, error) {
	imported := types.NewPackage(name, path.Base(name))
	for unit, length := range map[string]time.Duration{"Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
		imported.Scope().Insert(types.NewConst(token.NoPos, imported, unit, types.Typ[types.UntypedInt], constant.MakeInt64(int64(length))))
	}
	imported.MarkComplete()
	return imported, nil
}

// constants returns a package's constants, exported or not, by name.
func constants(t *testing.T, folder string) map[string]*types.Const {
	t.Helper()
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range manualtest.Files(t, folder) {
		if path.Dir(name) == folder && isProductCode(name) {
			file, err := parser.ParseFile(positions, name, manualtest.ReadFile(t, name), 0)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	// Without its imports the package has many errors, but none in those constants.
	config := types.Config{Importer: unitsOnly{}, IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := config.Check(folder, positions, files, nil)
	found := map[string]*types.Const{}
	for _, name := range checked.Scope().Names() {
		if declared, ok := checked.Scope().Lookup(name).(*types.Const); ok {
			found[name] = declared
		}
	}
	return found
}

func isProductCode(name string) bool {
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "test/")
}
