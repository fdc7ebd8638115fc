// Package manifest reads Kubernetes objects from YAML or JSON as kubectl does, and knows
// the file and line of each field.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/x/charset"
)

// maxBytes is far above any real manifest.
const maxBytes = 64 << 20 // +limit=manifest-file-bytes

// ErrEmpty is the error for a manifest with nothing but comments and blank lines.
var ErrEmpty = errors.New("holds no Kubernetes objects")

// An Object is one Kubernetes object of a manifest.
type Object struct {
	Content map[string]any

	file string
	// line is where the object's document starts.
	line int
	// node parses that document for its lines, which only a message needs.
	node func() (*yaml.RNode, error)
	// path is that of a List's item in its document.
	path string
}

// Read returns the objects in a manifest, with each List replaced by its items.
// It calls the manifest name in errors. The versionless kinds need no apiVersion.
func Read(r io.Reader, name string, versionless ...string) ([]Object, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxBytes>>20)
	}
	text, err := charset.Decode(data)
	if errors.Is(err, charset.ErrNotUTF8) {
		valid := text[:bytes.IndexRune(text, utf8.RuneError)]
		return nil, fmt.Errorf("%s:%d: %w", name, bytes.Count(valid, []byte("\n"))+1, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}

	var objects []Object
	empty := true
	for _, document := range Split(string(text)) {
		content, err := document.value()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if content == nil {
			continue
		}
		empty = false
		found, err := Object{file: name, line: document.Line, node: sync.OnceValues(document.Node)}.flatten(content, versionless)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if empty {
		return nil, fmt.Errorf("%s %w", name, ErrEmpty)
	}
	return objects, nil
}

// flatten returns o holding content or, if that is a List, its items.
func (o Object) flatten(content any, versionless []string) ([]Object, error) {
	o.Content, _ = content.(map[string]any)
	kind, _ := o.Content["kind"].(string)
	apiVersion, _ := o.Content["apiVersion"].(string)
	if kind == "" || apiVersion == "" && !slices.Contains(versionless, kind) {
		return nil, fmt.Errorf("%s: not a Kubernetes object: it needs apiVersion and kind", o.Place(""))
	}
	items, hasItems := o.Content["items"].([]any)
	switch {
	case kind == "List" && !hasItems:
		if value, written := o.Content["items"]; value != nil || !written {
			return nil, fmt.Errorf("%s: a List needs a list of items", o.Place("items"))
		}
	case !hasItems || !strings.HasSuffix(kind, "List"):
		return []Object{o}, nil
	}
	var objects []Object
	for i, item := range items {
		// The API server leaves the type off the items of a PodList and the like.
		if item, ok := item.(map[string]any); ok && item["kind"] == nil && kind != "List" {
			item["apiVersion"], item["kind"] = apiVersion, strings.TrimSuffix(kind, "List")
		}
		inner := o
		inner.path = joinPath(o.path, fmt.Sprintf("items[%d]", i))
		found, err := inner.flatten(item, versionless)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
