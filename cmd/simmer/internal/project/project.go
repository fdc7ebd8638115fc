// Package project works out what a function's file or folder does not say: its
// runtime and its name.
package project

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// usualNames are those of entry points, less the extension.
var usualNames = []string{"main", "index", "app", "handler"}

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
