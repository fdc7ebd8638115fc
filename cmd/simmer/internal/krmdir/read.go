// Package krmdir reads a folder of manifests as a KRM function's input, and
// writes the function's output back.
//
// It gives kio one document at a time, because kio's LocalPackageReadWriter rewrites every
// file, drops a document that has only comments, stops at a template, and can fail halfway.
package krmdir

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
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
	// original is the content as saved. It is empty for a new file.
	original  string
	documents []*document
}

type document struct {
	manifest.Document
	// root is nil unless the document is a resource, or a List that has one.
	root *yaml.RNode
	// A document that has not changed keeps its text.
	changed, added bool
}

type resource struct {
	file     *file
	document *document
	index    int // among the file's resources
	// node is the document's root, or an item of its List.
	node *yaml.Node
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
		case info.Size() > manifest.MaxBytes:
			f.warn(name, fmt.Sprintf("it is larger than %d MiB", manifest.MaxBytes>>20))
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

var hasAPIVersion = regexp.MustCompile(`(?m)^apiVersion:|\A\s+apiVersion:|"apiVersion"\s*:`)

func (f *Folder) readFile(name string, mode fs.FileMode) error {
	content, err := f.root.ReadFile(name)
	if err != nil {
		return err
	}
	text, err := charset.Decode(content)
	if err != nil || slices.Contains(text, 0) {
		f.warn(name, "it is not UTF-8, or UTF-16 with a byte order mark")
		return nil //nolint:nilerr // Such a file may be no manifest at all.
	}
	read := &file{path: name, mode: mode, original: string(content)}
	var found []*resource
	for _, part := range manifest.Split(string(text)) {
		d := &document{Document: part}
		read.documents = append(read.documents, d)
		if !strings.Contains(d.Text, "apiVersion") {
			continue
		}
		root, err := d.Node()
		if root != nil {
			err = manifest.Expand(root.YNode())
		}
		switch {
		case err != nil && !hasAPIVersion.MatchString(d.Comments+d.Text):
			continue
		case err != nil && strings.Contains(d.String(), "{{"):
			f.warn(name, "it looks like a template")
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, node := range f.resourcesIn(root.YNode(), name) {
			if d.IsJSON || isJSON(name) {
				useBlockStyle(node)
			}
			if err := clearReaderAnnotations(node); err != nil {
				return fmt.Errorf("%s:%d: %w", name, node.Line, err)
			}
			manifest.Walk(node, makeEncodable)
			d.root = root
			found = append(found, &resource{file: read, document: d, index: len(found), node: node})
		}
	}
	if len(found) > 0 {
		f.files[name], f.resources = read, append(f.resources, found...)
	}
	return nil
}

// resourcesIn returns the resources in a document of the named file.
func (f *Folder) resourcesIn(root *yaml.Node, name string) (resources []*yaml.Node) {
	if isResource(root) {
		return []*yaml.Node{root}
	}
	if !isList(root) {
		return nil
	}
	for i, item := range lookup(root, "items").Content {
		if isResource(item) {
			resources = append(resources, item)
		} else {
			f.warn(fmt.Sprintf("item %d of the List in %s", i+1, name), "it lacks an apiVersion, a kind or a name")
		}
	}
	return resources
}

func (f *Folder) warn(name, why string) {
	f.Warnings = append(f.Warnings, fmt.Sprintf("%s is left out: %s", name, why))
}

// Len returns how many resources there are.
func (f *Folder) Len() int { return len(f.resources) }
