// Package scaffold writes the project with which a new function starts.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"simmer.dev/simmer/api"
)

const readme = "README.md"

// Naming the files takes in .simmerignore, and leaves out a developer's __pycache__.
//
//go:embed templates/README.md templates/*/*.*
var templates embed.FS

// A kind is what a README says of one runtime's project.
type kind struct{ Entry, Test, Image, Packages string }

var kinds = map[string]kind{
	api.RuntimePython: {"main.py", "python3 -m unittest", "python:3.13-slim",
		"List packages in `requirements.txt`, which the cluster installs. For `simmer run`, install them in `.venv`."},
	api.RuntimeNode: {"index.js", "node --test", "node:24-slim",
		"Add packages with `npm install`. The cluster installs those in `package.json` for itself."},
	api.RuntimeExec: {"main.sh", "sh test.sh", "busybox",
		"The script can use whatever programs the pool's image has. A static Linux binary can take its place."},
}

// TestCommand returns the command that tests a runtime's project, from its folder.
func TestCommand(runtime string) string { return kinds[runtime].Test }

// Write puts a project for the function name in dir, and returns the paths that
// it wrote. It keeps a README.md that is there, and writes nothing if any other
// file is in the way.
func Write(dir, name, runtime string) (written []string, err error) {
	files, err := render(name, runtime)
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

func render(name, runtime string) (map[string][]byte, error) {
	parsed, err := template.ParseFS(templates, path.Join("templates", readme), path.Join("templates", runtime, "*"))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range parsed.Templates() {
		var text bytes.Buffer
		if err := file.Execute(&text, struct {
			kind
			Name, Runtime string
		}{kinds[runtime], name, runtime}); err != nil {
			return nil, err
		}
		files[file.Name()] = text.Bytes()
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
