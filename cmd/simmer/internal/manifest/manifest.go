// Package manifest reads Kubernetes objects from YAML or JSON as kubectl does, and knows
// the file and line of each field.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/x/charset"
)

// MaxBytes is far above any real manifest.
const MaxBytes = 64 << 20 // +limit=manifest-file-bytes

// ErrEmpty is the error for a manifest with nothing but comments and blank lines.
var ErrEmpty = errors.New("holds no Kubernetes objects")

// An Object is one Kubernetes object of a manifest.
type Object struct {
	Content map[string]any

	file string
	// root is the object's document.
	root *yaml.Node
	// path is that of a List's item in its document.
	path string
}

// Read returns the objects in a manifest, with each List replaced by its items.
// It calls the manifest name in errors. The versionless kinds need no apiVersion.
func Read(r io.Reader, name string, versionless ...string) ([]Object, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, MaxBytes>>20)
	}
	text, err := charset.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, bytes.Count(text, []byte("\n"))+1, err)
	}
	roots, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var objects []Object
	for _, root := range roots {
		document := Object{file: name, root: root}
		// As in kubectl, going through JSON gives numbers the types of an unstructured object.
		var content any
		data, err := json.Marshal(Data(root))
		if err == nil {
			err = utiljson.Unmarshal(data, &content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", document.Place(""), err)
		}
		found, err := document.flatten(content, versionless)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	if len(roots) == 0 {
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
