package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/source"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/exec/program"
)

// ErrUnknownRuntime means that the files suggest no runtime, or several.
var ErrUnknownRuntime = errors.New("cannot tell the runtime")

// otherLanguages are the files of those that have no loader, and run by a Procfile or a bootstrap.
var otherLanguages = []string{"Gemfile", "config.ru", "*.rb", "composer.json", "*.php", "pom.xml", "build.gradle*", "*.java", "*.jar"}

// A weight says how surely a file shows a runtime. The lowest that any file has decides.
type weight int

const (
	entryPoint weight = iota
	projectFile
	module
	executable
	hint
	procfile
	weights
)

// Runtime returns the name of the runtime for the file or folder at location.
func Runtime(ctx context.Context, location string) (string, error) {
	dir, names, err := upperFiles(ctx, location)
	if err != nil {
		return "", err
	}
	saysHow := slices.Contains(names, program.Procfile) || slices.Contains(names, program.Bootstrap)
	if saysHow && slices.ContainsFunc(names, func(name string) bool { return matches(otherLanguages, name) }) {
		return api.RuntimeExec, nil
	}
	// Each holds, by runtime, a file that suggests it.
	var found [weights]map[string]string
	for _, name := range names {
		if runtime, w := weigh(dir, name); runtime != "" {
			if found[w] == nil {
				found[w] = map[string]string{}
			}
			found[w][runtime] = name
		}
	}
	for _, files := range found {
		if candidates := slices.Collect(maps.Keys(files)); len(candidates) == 1 {
			return candidates[0], nil
		} else if len(candidates) > 1 {
			return "", fmt.Errorf("%w of %s: it has %s", ErrUnknownRuntime, location, strings.Join(slices.Sorted(maps.Values(files)), " and "))
		}
	}
	var languages []string
	for _, runtime := range runtimes.All() {
		languages = append(languages, runtime.Language)
	}
	return "", fmt.Errorf("%w of %s: there is no %s at its top level, and no go.mod, index.php or Procfile", ErrUnknownRuntime, location, prose.List(languages, "or"))
}

// weigh returns the runtime that a file suggests, or "".
func weigh(dir, name string) (string, weight) {
	atTop := !strings.Contains(name, "/")
	isUsual := atTop && slices.Contains(usualNames, stem(name))
	for _, runtime := range runtimes.All() {
		isSource := atTop && (slices.Contains(runtime.Extensions, strings.ToLower(path.Ext(name))) ||
			runtime.Takes(runtimes.StepTypeScript) && prepare.IsTypeScript(name))
		switch signs := runtime.Signs; {
		case isSource && isUsual, matches(signs.Entries, name):
			return runtime.Name, entryPoint
		case matches(signs.Projects, name):
			return runtime.Name, projectFile
		case isSource, matches(signs.Manifests, name):
			return runtime.Name, module
		case matches(signs.Hints, name):
			return runtime.Name, hint
		}
	}
	switch isProgram := atTop && program.Is(filepath.Join(dir, name)); {
	case isProgram && isUsual:
		return api.RuntimeExec, entryPoint
	case isProgram:
		return api.RuntimeExec, executable
	case name == program.Procfile:
		return api.RuntimeExec, procfile
	default:
		return "", 0
	}
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // The patterns are valid.
		return matched
	})
}

// upperFiles lists the files among which a loader would look for the entry point.
func upperFiles(ctx context.Context, location string) (dir string, names []string, err error) {
	info, err := os.Stat(location)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s: no such file or folder", location)
	} else if err != nil {
		return "", nil, err
	}
	if !info.IsDir() {
		return filepath.Dir(location), []string{filepath.Base(location)}, nil
	}
	err = source.Walk(ctx, location, func(name string, entry fs.DirEntry) error {
		switch isHidden := name != "." && entry.Name()[0] == '.'; {
		case entry.IsDir() && (isHidden || name == runtimes.NodeModules || path.Dir(name) != "." && path.Dir(name) != "src"):
			return fs.SkipDir
		case !entry.IsDir() && !isHidden:
			names = append(names, name)
		}
		return nil
	})
	return location, names, err
}
