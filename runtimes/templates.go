package runtimes

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

// The patterns take in .simmerignore, and leave out a developer's __pycache__.
//
//go:embed */template/*.* python/template/fastapi/*.* node/template/typescript/*.* exec/template/go/*.*
var templates embed.FS

// A Template is a project with which a new function starts.
type Template struct {
	Name string
	dir  string
	// The rest is what its README says. Setup may be empty, and so may Pool if that is named after the runtime.
	Entry, Setup, Test, Image, Pool, Packages string
}

// TemplateNames returns the name of every template.
func TemplateNames() (names []string) {
	for _, r := range table {
		for _, t := range r.Templates {
			names = append(names, t.Name)
		}
	}
	return names
}

// LookupTemplate returns the template of that name and its runtime, or zero values.
func LookupTemplate(name string) (Runtime, Template) {
	for _, r := range table {
		for _, t := range r.Templates {
			if t.Name == name {
				return r, t
			}
		}
	}
	return Runtime{}, Template{}
}

// Files returns the project's files by name, each a text/template. A Go file
// is kept with the ending .tmpl, or it would be part of this module.
func (t Template) Files() (map[string]string, error) {
	entries, err := fs.ReadDir(templates, t.dir)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, entry := range entries {
		if entry.IsDir() {
			continue // Another template.
		}
		text, err := templates.ReadFile(path.Join(t.dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		files[strings.TrimSuffix(entry.Name(), ".tmpl")] = string(text)
	}
	return files, nil
}
