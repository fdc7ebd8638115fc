package krmdir

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/cmd/simmer/internal/yamledit"
)

// isList reports whether data only wraps its items, as what kubectl prints does.
func isList(data *yaml.Node) bool {
	items := yamledit.Get(data, "items")
	return strings.HasSuffix(yamledit.Text(data, "kind"), "List") && items != nil && items.Kind == yaml.SequenceNode && !isResource(data)
}

// rewriteList returns the text of a List, given the new state of each resource that
// stays in it. A List that has no item left has no text.
func rewriteList(name string, document *yamledit.Document, list *yaml.Node, staying map[*yaml.Node]*yaml.Node) (string, error) {
	items := *yamledit.Get(list, "items")
	old := items.Content
	items.Content = nil
	for _, item := range old {
		if !isResource(item) {
			items.Content = append(items.Content, item)
		} else if staying[item] != nil {
			items.Content = append(items.Content, staying[item])
		}
	}
	if len(items.Content) == 0 {
		return "", nil
	}
	changed := *list
	changed.Content = slices.Clone(list.Content)
	yamledit.Set(&changed, "items", &items)
	return rewrite(name, document, &changed)
}

// rewrite returns the text of a document of the named file, changed to hold data.
func rewrite(name string, document *yamledit.Document, data *yaml.Node) (string, error) {
	if isJSON(name) {
		return document.WithJSON(data)
	}
	return document.With(data)
}
