// Package project works out what a function's file or folder does not say: its
// runtime and its name.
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
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/source"
	"simmer.dev/simmer/internal/x/prose"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/exec/program"
)

// ErrUnknownRuntime means that the files suggest no runtime, or several.
var ErrUnknownRuntime = errors.New("cannot tell the runtime")

// usualNames are those of entry points, less the extension.
var usualNames = []string{"main", "index", "app", "handler"}

// Runtime returns the name of the runtime for the file or folder at location. In a
// folder a usual entry point decides; else an interpreter's file; else a program.
func Runtime(ctx context.Context, location string) (string, error) {
	dir, names, err := topFiles(ctx, location)
	if err != nil {
		return "", err
	}
	// Each holds, by runtime, a file that suggests it.
	entries, modules, programs := map[string]string{}, map[string]string{}, map[string]string{}
	for _, name := range names {
		switch runtime := runtimeOf(dir, name); {
		case runtime == "":
		case slices.Contains(usualNames, stem(name)) || name == "main/__init__.py":
			entries[runtime] = name
		case runtime == api.RuntimeExec:
			programs[runtime] = name
		default:
			modules[runtime] = name
		}
	}
	for _, found := range []map[string]string{entries, modules, programs} {
		if candidates := slices.Collect(maps.Keys(found)); len(candidates) == 1 {
			return candidates[0], nil
		} else if len(candidates) > 1 {
			return "", fmt.Errorf("%w of %s: it has %s", ErrUnknownRuntime, location, strings.Join(slices.Sorted(maps.Values(found)), " and "))
		}
	}
	var languages []string
	for _, runtime := range runtimes.All() {
		languages = append(languages, runtime.Language)
	}
	return "", fmt.Errorf("%w of %s: there is no %s at its top level", ErrUnknownRuntime, location, prose.List(languages, "or"))
}

// topFiles lists the files among which a loader would look for the entry point.
func topFiles(ctx context.Context, location string) (dir string, names []string, err error) {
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
		switch {
		case entry.IsDir() && name != "." && name != "main":
			return fs.SkipDir
		case name == "main/__init__.py", !entry.IsDir() && path.Dir(name) == "." && name[0] != '.':
			names = append(names, name)
		}
		return nil
	})
	return location, names, err
}

func runtimeOf(dir, name string) string {
	for _, runtime := range runtimes.All() {
		if runtime.Interpreted() && name == runtime.Steps[0] || slices.Contains(runtime.Extensions, strings.ToLower(path.Ext(name))) {
			return runtime.Name
		}
	}
	if program.Is(filepath.Join(dir, name)) {
		return api.RuntimeExec
	}
	return ""
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a valid name for the function at location, which need not exist:
// that of its folder, or of its file unless that is a usual entry point.
func Name(location string) string {
	if absolute, err := filepath.Abs(location); err == nil {
		location = absolute
	}
	name := filepath.Base(location)
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		name = stem(name)
		if slices.Contains(usualNames, name) {
			name = filepath.Base(filepath.Dir(location))
		}
	}
	name = strings.TrimLeft(notInAName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-")
	if name == "" {
		return "function"
	}
	return name
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
