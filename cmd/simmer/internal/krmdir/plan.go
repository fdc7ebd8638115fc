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
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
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

// Plan returns the changes that make the folder hold a function's items. It writes nothing, and may be called once.
func (f *Folder) Plan(items *yaml.Node) ([]Change, error) {
	if err := manifest.Expand(items); err != nil {
		return nil, err
	}
	if items.Style&yaml.FlowStyle != 0 {
		useBlockStyle(items)
	}
	var originals []*yaml.Node
	ids := map[*yaml.Node]string{}
	for i, r := range f.resources {
		originals = append(originals, r.node)
		ids[r.node] = resourceID(i)
	}
	// A function may rename an item, copy it with its annotations, or drop those.
	id := func(item *yaml.Node) string { return cmp.Or(ids[item], annotation(item, kioutil.IdAnnotation)) }
	both := func(item *yaml.Node) string { return id(item) + identity(item) }
	origins := pairUp(items.Content, originals, both, id, identity)

	dropped := sets.New(f.resources...)
	for i, item := range items.Content {
		var origin *resource
		if j, paired := origins[i]; paired {
			origin = f.resources[j]
			dropped.Delete(origin)
		}
		if err := f.place(item, origin); err != nil {
			return nil, fmt.Errorf("item %d, %s %q: %w", i+1, scalar(item, "kind"), scalar(item, "metadata", "name"), err)
		}
	}
	for r := range dropped {
		r.remove()
	}

	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		change, err := f.files[name].change()
		if err != nil {
			return nil, err
		}
		if change != nil {
			changes = append(changes, *change)
		}
	}
	return changes, nil
}

func identity(item *yaml.Node) string {
	return strings.Join([]string{
		scalar(item, "apiVersion"), scalar(item, "kind"), scalar(item, "metadata", "namespace"), scalar(item, "metadata", "name"),
	}, " ")
}

// place puts an item in its file. Its origin is nil if it is new.
func (f *Folder) place(item *yaml.Node, origin *resource) error {
	if scalar(item, "apiVersion") == "" || scalar(item, "kind") == "" {
		return errors.New("it lacks an apiVersion or a kind")
	}
	name, err := f.target(item, origin)
	if err != nil {
		return err
	}
	if err := clearReaderAnnotations(item); err != nil {
		return err
	}
	added := &document{root: yaml.NewRNode(item), changed: true, added: true}
	if origin != nil {
		origin.update(item)
		if origin.file.path == name {
			return nil
		}
		added.Text = origin.document.Text
		if origin.node == origin.document.root.YNode() {
			added.root = origin.document.root // It has the comments above and below the resource.
		}
		origin.remove()
	}
	if f.files[name] == nil {
		f.files[name] = &file{path: name}
	}
	f.files[name].documents = append(f.files[name].documents, added)
	return nil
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
