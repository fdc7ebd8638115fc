//go:build unix

package compile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes/exec/program"
)

// EnvGoPackage names the main package to build, such as ./cmd/api.
const EnvGoPackage = "SIMMER_GO_PACKAGE"

const lambdaPackage = "github.com/aws/aws-lambda-go/lambda"

// A goPackage is what go list says of one.
type goPackage struct {
	Name, ImportPath, Dir string
	Standard              bool
	CgoFiles              []string
}

// Go compiles the module's main package, and leaves it where the exec loader runs it with no
// setting: as bootstrap if it is written for Lambda, and else as main, with a Procfile.
func (f Folder) Go(ctx context.Context) error {
	if err := f.ToUTF8("go.mod", "go.sum"); err != nil {
		return err
	}
	var web string
	if words := strings.Fields(program.WebCommand(f.Dir)); len(words) > 0 {
		web = path.Clean(words[0])
	}
	main, err := f.mainPackage(ctx, path.Base(web))
	if err != nil {
		return err
	}
	linked, err := f.listGo(ctx, "-deps", main)
	if err != nil {
		return err
	}
	// A static program runs in any image. Without cgo, some packages compile and then fail when they are used.
	if !slices.ContainsFunc(linked, func(p goPackage) bool { return !p.Standard && len(p.CgoFiles) > 0 }) {
		f.Env = slices.Concat([]string{"CGO_ENABLED=0"}, f.Env)
	}
	name := "main"
	isLambda := web == "" && slices.ContainsFunc(linked, func(p goPackage) bool { return p.ImportPath == lambdaPackage })
	switch {
	case isLambda && f.exists("bootstrap"):
		return errors.New("Lambda's program must be named bootstrap, and the source has a folder of that name; rename the folder") //nolint:staticcheck // A name.
	case isLambda:
		name = "bootstrap"
	case f.exists(name):
		name = "main.bin"
	}
	if err := f.buildGo(ctx, main, name); err != nil {
		return err
	}
	switch {
	case isLambda:
		return nil
	case web == "":
		procfile := filepath.Join(f.Dir, program.Procfile)
		others, _ := os.ReadFile(procfile) // There may be none.
		return os.WriteFile(procfile, fmt.Appendf(nil, "web: ./%s\n%s", name, charset.DecodeAny(others)), 0o644)
	default:
		return f.linkAs(web, name)
	}
}

// mainPackage returns the one at the top, or else the only one under cmd, or the one there that is named hint.
func (f Folder) mainPackage(ctx context.Context, hint string) (string, error) {
	if named := f.Getenv(EnvGoPackage); named != "" {
		if name := path.Clean(named); f.exists(name) {
			return "./" + name, nil
		}
		return "", fmt.Errorf("%s names %s, which is no folder of the source", EnvGoPackage, named)
	}
	patterns := []string{"-find", "."}
	if f.exists("cmd") {
		patterns = append(patterns, "./cmd/...")
	}
	packages, err := f.listGo(ctx, patterns...)
	if err != nil {
		return "", err
	}
	var mains []string
	for _, p := range packages {
		if p.Name != "main" {
			continue
		}
		name, err := filepath.Rel(f.Dir, p.Dir)
		if err != nil || name == "." {
			return name, err
		}
		mains = append(mains, "./"+name)
	}
	if i := slices.IndexFunc(mains, func(name string) bool { return len(mains) == 1 || path.Base(name) == hint }); i >= 0 {
		return mains[i], nil
	}
	if len(mains) == 0 {
		return "", fmt.Errorf("the module has no main package at its top or under cmd; name its folder in the build's variable %s", EnvGoPackage)
	}
	return "", fmt.Errorf("the module has the main packages %s; name one in the build's variable %s", strings.Join(mains, ", "), EnvGoPackage)
}

// listGo leaves what is wrong with a package for the compiler to say.
func (f Folder) listGo(ctx context.Context, args ...string) (packages []goPackage, err error) {
	var out bytes.Buffer
	f.Env = slices.Concat(f.Env, []string{"CGO_ENABLED=1"}) // Or it would list no CgoFiles in an image with no C compiler.
	if err := f.run(ctx, &out, slices.Concat([]string{"go", "list", "-e", "-buildvcs=false", "-json=Name,ImportPath,Dir,Standard,CgoFiles"}, args)...); err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(&out); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read what go list says: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}

func (f Folder) buildGo(ctx context.Context, main, name string) error {
	binary := name
	if runtime.GOOS != "linux" {
		// The loader takes no other system's binary, so simmer run starts that through a script.
		binary = "." + name
		script := fmt.Sprintf("#!/bin/sh\nexec \"$(dirname \"$0\")/%s\" \"$@\"\n", binary)
		if err := os.WriteFile(filepath.Join(f.Dir, name), []byte(script), 0o755); err != nil { //nolint:gosec // It is a program.
			return err
		}
	}
	// With -trimpath, Go's cache serves a copy of the source in any folder.
	return f.Run(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, main)
}

// linkAs gives the program the name by which a Procfile runs it, such as Heroku's bin/shop.
func (f Folder) linkAs(web, name string) error {
	onPath := !strings.Contains(web, "/") && f.find(web)[0] != web
	if !filepath.IsLocal(web) || onPath || f.exists(web) || strings.ContainsAny(web, "=$") {
		return nil
	}
	link := filepath.Join(f.Dir, web)
	target := strings.Repeat("../", strings.Count(web, "/")) + name
	return errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link))
}
