package krmdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
)

// An Action is what happens to a file.
type Action string

// The actions.
const (
	Created Action = "created"
	Changed Action = "changed"
	Deleted Action = "deleted"
)

// A Change is one file's part in a function's output.
type Change struct {
	Path   string
	Action Action

	content string
}

// Plan returns the changes that make the folder hold a function's items. It writes nothing.
func (f *Folder) Plan(items *yaml.Node) ([]Change, error) {
	if err := manifest.Expand(items); err != nil {
		return nil, err
	}
	if items.Style&yaml.FlowStyle != 0 {
		useBlockStyle(items)
	}
	drafts := map[string]*draft{}
	for name, file := range f.files {
		drafts[name] = &draft{path: name, documents: file.documents, kept: map[*yaml.Node]*yaml.Node{}}
	}
	for i, origin := range f.origins(items.Content) {
		item := items.Content[i]
		if err := f.place(drafts, item, origin); err != nil {
			return nil, fmt.Errorf("item %d, %s %q: %w", i+1, scalar(item, "kind"), scalar(item, "metadata", "name"), err)
		}
	}

	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		change, err := drafts[name].change()
		if err != nil {
			return nil, err
		}
		if change != nil {
			changes = append(changes, *change)
		}
	}
	return changes, nil
}

// origins returns the resource that each item is the new state of, or nil. A
// function may rename an item, copy it with its annotations, or drop those.
func (f *Folder) origins(items []*yaml.Node) []*resource {
	type key struct{ id, identity string }
	var returned, given []key
	for _, item := range items {
		returned = append(returned, key{annotation(item, kioutil.IdAnnotation), identity(item)})
	}
	for i, r := range f.resources {
		given = append(given, key{strconv.Itoa(i + 1), identity(r.node)})
	}
	both := func(i, j int) bool { return returned[i] == given[j] }
	byID := func(i, j int) bool { return returned[i].id == given[j].id }
	byIdentity := func(i, j int) bool { return returned[i].identity == given[j].identity }
	origins := make([]*resource, len(items))
	for i, j := range pairUp(len(returned), len(given), both, byID, byIdentity) {
		origins[i] = f.resources[j]
	}
	return origins
}

func identity(item *yaml.Node) string {
	return strings.Join([]string{
		scalar(item, "apiVersion"), scalar(item, "kind"), scalar(item, "metadata", "namespace"), scalar(item, "metadata", "name"),
	}, " ")
}

// place puts an item in the draft of its file.
func (f *Folder) place(drafts map[string]*draft, item *yaml.Node, origin *resource) error {
	if scalar(item, "apiVersion") == "" || scalar(item, "kind") == "" {
		return errors.New("it lacks an apiVersion or a kind")
	}
	name, err := f.target(item, origin)
	if err != nil {
		return err
	}
	if drafts[name] == nil {
		drafts[name] = &draft{path: name}
	}
	if origin == nil {
		if err := unannotate(item, nil); err != nil {
			return err
		}
		return drafts[name].add(yaml.NewRNode(item), "")
	}
	if err := unannotate(item, origin.node); err != nil {
		return err
	}
	restore(item, origin.node)
	switch from := origin.document; {
	case origin.file.path == name:
		drafts[name].kept[origin.node] = item
		return nil
	case origin.node == from.root.YNode():
		return drafts[name].add(from.holding(item), from.Text)
	default:
		return drafts[name].add(yaml.NewRNode(item), from.Text)
	}
}

// target returns the file that an item belongs in. The function chooses it, and is not trusted.
func (f *Folder) target(item *yaml.Node, origin *resource) (string, error) {
	from := ""
	if origin != nil {
		from = origin.file.path
	}
	// A function that moves a resource may know only one of the annotations.
	name := from
	for _, key := range []string{kioutil.LegacyPathAnnotation, kioutil.PathAnnotation} { //nolint:staticcheck // Older functions set it.
		if given := annotation(item, key); given != "" && given != from {
			name = given
		}
	}
	if name == "" {
		name = path.Join(scalar(item, "metadata", "namespace"),
			strings.ToLower(scalar(item, "kind"))+"_"+cmp.Or(scalar(item, "metadata", "name"), "unnamed")+".yaml")
	}
	clean := path.Clean(name)
	switch {
	case f.files[clean] != nil:
		return clean, nil
	case !filepath.IsLocal(name) || strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return "", fmt.Errorf("its path %q is not inside the folder", name)
	case isHidden(clean) || !isManifest(clean):
		return "", fmt.Errorf("its path %q is hidden, or is not that of a YAML or JSON file", name)
	}
	above := ""
	for part := range strings.SplitSeq(clean, "/") {
		above = path.Join(above, part)
		switch info, err := f.root.Lstat(above); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case above == clean:
			return "", fmt.Errorf("its path %q is that of a file which the function was not given", name)
		case !info.IsDir():
			return "", fmt.Errorf("its path %q leads through %s, which is not a folder", name, above)
		}
	}
	return clean, nil
}
