package krmdir

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// update replaces a resource with what the function returned for it, unless that has the same data and no new comment.
func (r *resource) update(item *yaml.Node) {
	comments := commentChanges(item, r.node)
	restore(item, r.node, comments)
	maps.DeleteFunc(comments, func(_ string, added int) bool { return added <= 0 })
	if len(comments) > 0 || !sameData(item, r.node) {
		*r.node = *item
		r.document.changed = true
	}
}

// remove takes a resource out of its document, of which nothing is left once a List has no item.
func (r *resource) remove() {
	d := r.document
	d.changed = true
	if r.node != d.root.YNode() {
		items := lookup(d.root.YNode(), "items")
		items.Content = slices.DeleteFunc(items.Content, func(item *yaml.Node) bool { return item == r.node })
		if len(items.Content) > 0 {
			return
		}
	}
	d.root = nil
}

// change returns what becomes of a file, or nil if it stays as it is.
func (f *file) change() (*Change, error) {
	if !slices.ContainsFunc(f.documents, func(d *document) bool { return d.changed }) {
		return nil, nil
	}
	var joined bytes.Buffer
	hasData := false
	for _, d := range f.documents {
		text, err := d.rewrite(isJSON(f.path))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		if d.added && hasData && isJSON(f.path) {
			return nil, fmt.Errorf("%s would hold several resources, which JSON cannot", f.path)
		}
		if d.added && joined.Len() > 0 {
			joined.Truncate(len(bytes.TrimSuffix(joined.Bytes(), []byte("\n"))))
			joined.WriteString("\n---\n")
		}
		joined.WriteString(text)
		hasData = hasData || d.root != nil || !d.changed && d.Text != ""
	}
	switch content := joined.String(); {
	case f.original == "":
		return &Change{f.path, Created, content}, nil
	case !hasData && !strings.Contains(content, "#"):
		return &Change{f.path, Deleted, ""}, nil
	default:
		return &Change{f.path, Changed, content}, nil
	}
}

// rewrite returns a document's next text.
func (d *document) rewrite(asJSON bool) (string, error) {
	switch {
	case !d.changed:
		return d.String(), nil
	case d.IsJSON && d.root == nil:
		return d.Marker, nil // The next value of a stream has none of its own.
	case d.root == nil:
		return "", nil
	}
	text, err := encode(d.root, asJSON || d.IsJSON, d.Text)
	switch {
	case d.IsJSON:
		return d.Marker + d.Comments + text, err
	case d.Marker == "":
		return text, err
	default:
		return strings.TrimSpace(d.Marker) + "\n" + text, err
	}
}
