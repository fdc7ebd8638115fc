package krmdir

import (
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// A draft is a file's next content.
type draft struct {
	path string
	// documents are those that the file has now.
	documents []*document
	// kept holds the new state of each resource that stays in the file, by its old one.
	kept map[*yaml.Node]*yaml.Node
	// added holds the text of each resource that is new to the file.
	added []string
}

func (d *draft) add(root *yaml.RNode, model string) error {
	text, err := encode(root, isJSON(d.path), model)
	d.added = append(d.added, text)
	return err
}

// change returns nil if the file stays as it is.
func (d *draft) change() (*Change, error) {
	var before, after strings.Builder
	hasData, hasComments := false, false
	for _, old := range d.documents {
		text, err := d.rewrite(old)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", d.path, old.Line, err)
		}
		before.WriteString(old.String())
		hasData = hasData || text != "" && old.Text != ""
		hasComments = hasComments || strings.Contains(text, "#")
		if text == "" && old.IsJSON {
			text = old.Marker // The next value of a stream has none of its own.
		}
		after.WriteString(text)
	}
	for _, text := range d.added {
		if hasData && isJSON(d.path) {
			return nil, fmt.Errorf("%s would hold several resources, which JSON cannot", d.path)
		}
		if after.Len() > 0 && !strings.HasSuffix(after.String(), "\n") {
			after.WriteString("\n")
		}
		if after.Len() > 0 {
			after.WriteString("---\n")
		}
		after.WriteString(text)
		hasData = true
	}
	switch {
	case d.documents == nil:
		return &Change{d.path, Created, after.String()}, nil
	case after.String() == before.String():
		return nil, nil
	case !hasData && !hasComments:
		return &Change{d.path, Deleted, ""}, nil
	default:
		return &Change{d.path, Changed, after.String()}, nil
	}
}

// rewrite returns a document's next text, which is empty if nothing is left of it.
func (d *draft) rewrite(old *document) (string, error) {
	if old.root == nil {
		return old.String(), nil
	}
	next := d.kept[old.root.YNode()]
	if isList(old.root.YNode()) {
		next = d.nextList(old.root.YNode())
	}
	if next == nil {
		return "", nil
	}
	asJSON := old.IsJSON || isJSON(d.path)
	before, err := encode(old.root, asJSON, old.Text)
	if err != nil {
		return "", err
	}
	after, err := encode(old.holding(next), asJSON, old.Text)
	switch {
	case err != nil || after == before:
		return old.String(), err
	case old.IsJSON:
		return old.Marker + old.Comments + after, nil
	case old.Marker == "":
		return after, nil
	default:
		return strings.TrimSpace(old.Marker) + "\n" + after, nil
	}
}

// nextList returns a List with the items that stay in it, or nil if none does.
func (d *draft) nextList(list *yaml.Node) *yaml.Node {
	var items []*yaml.Node
	for _, item := range lookup(list, "items").Content {
		if !isResource(item) {
			items = append(items, item)
		} else if d.kept[item] != nil {
			items = append(items, d.kept[item])
		}
	}
	if len(items) == 0 {
		return nil
	}
	list = yaml.CopyYNode(list)
	lookup(list, "items").Content = items
	return list
}

// holding returns node as a document, with the comments that stand before and after d's root.
func (d *document) holding(node *yaml.Node) *yaml.RNode {
	outer := *d.root.Document()
	if outer.Kind != yaml.DocumentNode {
		return yaml.NewRNode(node)
	}
	outer.Content = []*yaml.Node{node}
	return yaml.NewRNode(&outer)
}
