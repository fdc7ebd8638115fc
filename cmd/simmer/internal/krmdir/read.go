// Package krmdir reads a folder of manifests as a KRM function's input, and
// writes the function's output back.
package krmdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/cmd/simmer/internal/yamledit"
	"simmer.dev/simmer/internal/spec/resourcelist"
)

const (
	byteOrderMark = "\ufeff"
	maxFileBytes  = 64 << 20
	notText       = "it is not UTF-8, or UTF-16 with a byte order mark"
)

// A Folder is the manifests under one directory, as they were read.
type Folder struct {
	// Warnings name what might have been a manifest, and was left out.
	Warnings []string

	root      *os.Root
	files     map[string]*file
	resources []*resource
}

type file struct {
	path string // from the root, with slashes
	mode fs.FileMode
	// original is the content as saved, and parts its documents in UTF-8.
	original string
	encoding encoding
	parts    []string
}

type resource struct {
	file     *file
	part     int
	index    int // among the file's resources
	document *yamledit.Document
	data     *yaml.Node
	// list is the document's data, if the resource is only one of its items.
	list *yaml.Node
}

// Read reads the resources in root's YAML and JSON files and Kptfiles. It passes
// over hidden names, links, and the file exclude, which may be nil.
func Read(root *os.Root, exclude fs.FileInfo) (*Folder, error) {
	f := &Folder{root: root, files: map[string]*file{}}
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && isHidden(name) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || isHidden(name) || !isManifest(name):
			return nil
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case exclude != nil && os.SameFile(info, exclude):
		case !info.Mode().IsRegular():
			f.warn(name, "it is not a regular file")
		case info.Size() > maxFileBytes:
			f.warn(name, fmt.Sprintf("it is larger than %d MiB", maxFileBytes>>20))
		default:
			return f.readFile(name, info.Mode())
		}
		return nil
	})
	return f, err
}

func isHidden(name string) bool { return strings.Contains("/"+name, "/.") }

func isManifest(name string) bool {
	return isJSON(name) || path.Base(name) == "Kptfile" || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
}

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

var hasAPIVersion = regexp.MustCompile(`(?m)^\x{feff}?apiVersion:|\A(---.*\n)?\s+apiVersion:|"apiVersion"\s*:`)

func (f *Folder) readFile(name string, mode fs.FileMode) error {
	content, err := f.root.ReadFile(name)
	if err != nil {
		return err
	}
	whole, savedAs, ok := decode(content)
	if !ok {
		f.warn(name, notText)
		return nil
	}
	read := &file{path: name, mode: mode, original: string(content), encoding: savedAs, parts: yamledit.Split(whole)}
	if isJSON(name) {
		read.parts = yamledit.SplitJSON(whole)
	}
	var found []*resource
	for i, text := range read.parts {
		if !strings.Contains(text, "apiVersion") {
			continue
		}
		document, data, err := parse(text)
		switch {
		case err != nil && !hasAPIVersion.MatchString(text):
		case err != nil && strings.Contains(text, "{{"):
			f.warn(name, "it looks like a template")
			return nil
		case err != nil:
			return fmt.Errorf("%s, %w", name, explain(err, read.parts, i))
		case isList(data):
			for n, item := range yamledit.Get(data, "items").Content {
				if isResource(item) {
					found = append(found, &resource{file: read, part: i, index: len(found), document: document, data: item, list: data})
				} else {
					f.warn(fmt.Sprintf("item %d of the List in %s", n+1, name), "it lacks an apiVersion, a kind or a name")
				}
			}
		case isResource(data):
			found = append(found, &resource{file: read, part: i, index: len(found), document: document, data: data})
		}
	}
	if len(found) > 0 {
		f.files[name], f.resources = read, append(f.resources, found...)
	}
	return nil
}

func parse(text string) (*yamledit.Document, *yaml.Node, error) {
	document, err := yamledit.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	data, err := document.Data()
	return document, data, err
}

// explain adds a place and a likely cause to the error of a file's ith part.
func explain(err error, parts []string, i int) error {
	line := firstLine(parts, i)
	// The blank lines make the line numbers in the error those of the file.
	if _, _, placed := parse(strings.Repeat("\n", line-1) + strings.ReplaceAll(parts[i], byteOrderMark, "")); placed != nil {
		err = placed
	}
	return fmt.Errorf("in the document that starts on line %d: %w", line, manifest.WithLikelyCause(err, parts[i], line))
}

func firstLine(parts []string, i int) int {
	return strings.Count(strings.Join(parts[:i], ""), "\n") + 1
}

func isResource(data *yaml.Node) bool {
	return yamledit.Text(data, "apiVersion") != "" && yamledit.Text(data, "kind") != "" &&
		cmp.Or(yamledit.Text(data, "metadata", "name"), yamledit.Text(data, "metadata", "generateName")) != ""
}

func (f *Folder) warn(name, why string) {
	f.Warnings = append(f.Warnings, fmt.Sprintf("%s is left out: %s", name, why))
}

// Len returns how many resources there are.
func (f *Folder) Len() int { return len(f.resources) }

// Input returns the ResourceList of the resources, with a functionConfig unless that is nil.
func (f *Folder) Input(functionConfig *yaml.Node) ([]byte, error) {
	items := &yaml.Node{Kind: yaml.SequenceNode}
	for id, r := range f.resources {
		item, err := yamledit.Expand(r.data)
		if err != nil {
			return nil, err
		}
		if isJSON(r.file.path) {
			yamledit.Unstyle(item)
		}
		if err := annotate(item, r.file.path, strconv.Itoa(r.index), strconv.Itoa(id+1)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", r.file.path, firstLine(r.file.parts, r.part)+yamledit.Get(item, "metadata", "annotations").Line-1, err)
		}
		items.Content = append(items.Content, item)
	}
	list := &yaml.Node{Kind: yaml.MappingNode}
	yamledit.Set(list, "apiVersion", yamledit.String(resourcelist.APIVersion))
	yamledit.Set(list, "kind", yamledit.String(resourcelist.Kind))
	yamledit.Set(list, "items", items)
	yamledit.Set(list, "functionConfig", functionConfig)
	text, err := yamledit.New(list)
	return []byte(text), err
}

// ParseConfig reads a file that holds one functionConfig.
func ParseConfig(content []byte) (*yaml.Node, error) {
	var found []*yaml.Node
	whole, _, ok := decode(content)
	if !ok {
		return nil, errors.New(notText)
	}
	parts := yamledit.Split(whole)
	for i, text := range parts {
		_, data, err := parse(text)
		if err != nil && !strings.HasPrefix(text, "...") {
			return nil, explain(err, parts, i)
		}
		if data != nil && data.ShortTag() != "!!null" {
			found = append(found, data)
		}
	}
	if len(found) != 1 || found[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("it must hold one object, such as a ConfigMap, and holds %d documents", len(found))
	}
	return found[0], nil
}
