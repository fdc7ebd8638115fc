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
	var before, after []*yaml.Node
	for _, item := range yamledit.Get(list, "items").Content {
		if !isResource(item) {
			before, after = append(before, item), append(after, item)
		} else if staying[item] != nil {
			before, after = append(before, item), append(after, staying[item])
		}
	}
	if len(after) == 0 {
		return "", nil
	}
	// Once the others have gone, a changed item is known by its position, and so keeps its comments.
	text, err := rewrite(name, document, withItems(list, before))
	if err != nil {
		return "", err
	}
	document, err = yamledit.Parse(text)
	if err != nil {
		return "", err
	}
	return rewrite(name, document, withItems(list, after))
}

func withItems(list *yaml.Node, content []*yaml.Node) *yaml.Node {
	changed, items := *list, *yamledit.Get(list, "items")
	changed.Content, items.Content = slices.Clone(list.Content), content
	yamledit.Set(&changed, "items", &items)
	return &changed
}

// rewrite returns the text of a document of the named file, changed to hold data.
func rewrite(name string, document *yamledit.Document, data *yaml.Node) (string, error) {
	if isJSON(name) {
		return document.WithJSON(data)
	}
	return document.With(data)
}
