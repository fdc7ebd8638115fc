// Package scaffold writes the project with which a new function starts.
package scaffold

import (
	"bytes"
	"cmp"
	_ "embed" // For the README.
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"simmer.dev/simmer/runtimes"
)

const readme = "README.md"

//go:embed README.md.tmpl
var readmeTemplate string

// Write puts a project for the function name in dir, and returns the paths that
// it wrote. It keeps a README.md that is there, and writes nothing if any other
// file is in the way.
func Write(dir, name, templateName string) (written []string, err error) {
	files, err := render(name, templateName)
	if err != nil {
		return nil, err
	}
	var taken []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil && file == readme {
			delete(files, readme)
		} else if err == nil {
			taken = append(taken, file)
		}
	}
	if len(taken) > 0 {
		return nil, fmt.Errorf("%s already has %s, so nothing was written; name a new folder", dir, strings.Join(taken, ", "))
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := create(filepath.Join(dir, file), files[file]); err != nil {
			for _, path := range written {
				err = errors.Join(err, os.Remove(path))
			}
			return nil, err
		}
		written = append(written, filepath.Join(dir, file))
	}
	return written, nil
}

func render(name, templateName string) (map[string][]byte, error) {
	runtime, project := runtimes.LookupTemplate(templateName)
	sources, err := project.Files() // An unknown one has no folder, which is an error.
	if err != nil {
		return nil, err
	}
	sources[readme] = readmeTemplate
	project.Pool = cmp.Or(project.Pool, runtime.Name)
	files := map[string][]byte{}
	for file, source := range sources {
		parsed, err := template.New(file).Parse(source)
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		if err := parsed.Execute(&text, struct {
			runtimes.Template
			Name, Runtime string
		}{project, name, runtime.Name}); err != nil {
			return nil, err
		}
		files[file] = text.Bytes()
	}
	return files, nil
}

func create(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	err = errors.Join(err, f.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
