package main

import (
	"cmp"
	"errors"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"time"
)

const module = "simmer.dev/simmer/"

// productCode is the repository's Go source, without its tests. It is parsed and never compiled, which would take minutes.
type productCode struct {
	positions *token.FileSet
	files     map[string][]*ast.File // by folder
	checked   map[string]*types.Package
}

func readCode(repo fs.FS) (*productCode, error) {
	code := &productCode{token.NewFileSet(), map[string][]*ast.File{}, map[string]*types.Package{}}
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			if name == "test" || strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"node_modules", "testdata", "testutil"}, entry.Name()) {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(code.positions, name, text, parser.ParseComments|parser.SkipObjectResolution)
		code.files[path.Dir(name)] = append(code.files[path.Dir(name)], file)
		return err
	})
	return code, err
}

// constants yields the declarations of a file's package-level constants, each with the comment above it.
func constants(file *ast.File) iter.Seq2[*ast.ValueSpec, *ast.CommentGroup] {
	return func(yield func(*ast.ValueSpec, *ast.CommentGroup) bool) {
		for _, declaration := range file.Decls {
			group, ok := declaration.(*ast.GenDecl)
			if !ok || group.Tok != token.CONST {
				continue
			}
			for _, spec := range group.Specs {
				declared := spec.(*ast.ValueSpec)
				if !yield(declared, cmp.Or(declared.Doc, group.Doc)) {
					return
				}
			}
		}
	}
}

// evaluate returns a constant's value as a chart would write it: 1024, 8Gi or 1m0s.
func (c *productCode) evaluate(folder, name string) (string, bool) {
	declared, ok := c.check(folder).Scope().Lookup(name).(*types.Const)
	if !ok {
		return "", false
	}
	if declared.Val().Kind() == constant.String {
		return constant.StringVal(declared.Val()), true
	}
	whole := constant.ToInt(declared.Val())
	if declared.Type().String() == "time.Duration" {
		nanoseconds, exact := constant.Int64Val(whole)
		return time.Duration(nanoseconds).String(), exact
	}
	return whole.ExactString(), whole.Kind() == constant.Int
}

// check type-checks a package. Without other modules it has many errors, but none in the constants that matter here.
func (c *productCode) check(folder string) *types.Package {
	if c.checked[folder] == nil {
		config := types.Config{Importer: c, IgnoreFuncBodies: true, Error: func(error) {}}
		c.checked[folder], _ = config.Check(module+folder, c.positions, c.files[folder], nil)
	}
	return c.checked[folder]
}

// Import offers Simmer's own packages and the units of time, which is all that a limit is made of.
func (c *productCode) Import(name string) (*types.Package, error) {
	if folder, ours := strings.CutPrefix(name, module); ours {
		return c.check(folder), nil
	}
	if name == "time" {
		return timeUnits, nil
	}
	return nil, errors.ErrUnsupported
}

var timeUnits = func() *types.Package {
	units := types.NewPackage("time", "time")
	duration := types.NewNamed(types.NewTypeName(token.NoPos, units, "Duration", nil), types.Typ[types.Int64], nil)
	units.Scope().Insert(duration.Obj())
	for name, length := range map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
		units.Scope().Insert(types.NewConst(token.NoPos, units, name, duration, constant.MakeInt64(int64(length))))
	}
	units.MarkComplete()
	return units
}()
