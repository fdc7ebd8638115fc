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

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/cmd/simmer/internal/yamledit"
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

// A draft is a file's next content.
type draft struct {
	// parts are the file's own, of which the removed ones are empty.
	parts, added []string
	// staying holds the new state of each item that stays in one of the file's Lists, by its old one.
	staying map[*yaml.Node]*yaml.Node
}

// Plan returns the changes that make the folder hold a function's items. It writes nothing.
func (f *Folder) Plan(output *yaml.Node) ([]Change, error) {
	output, err := yamledit.Expand(output)
	if err != nil {
		return nil, err
	}
	items := output.Content
	if output.Style&yaml.FlowStyle != 0 {
		yamledit.Unstyle(output)
	}
	drafts := map[string]*draft{}
	for name, file := range f.files {
		drafts[name] = &draft{parts: slices.Clone(file.parts), staying: map[*yaml.Node]*yaml.Node{}}
	}
	for _, r := range f.resources {
		drafts[r.file.path].parts[r.part] = ""
	}
	for i, origin := range f.origins(items) {
		if err := f.place(drafts, items[i], origin); err != nil {
			return nil, fmt.Errorf("item %d, %s %q: %w", i+1, yamledit.Text(items[i], "kind"), yamledit.Text(items[i], "metadata", "name"), err)
		}
	}
	for i, r := range f.resources {
		if d := drafts[r.file.path]; r.list != nil && (i == 0 || f.resources[i-1].list != r.list) {
			d.parts[r.part], err = rewriteList(r.file.path, r.document, r.list, d.staying)
			if err != nil {
				return nil, fmt.Errorf("the List in %s: %w", r.file.path, err)
			}
		}
	}

	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(drafts)) {
		existing := f.files[name]
		content, documents := drafts[name].join(existing)
		switch {
		case existing != nil && existing.encoding.encode(content) == existing.original:
		case isJSON(name) && documents > 1 && len(drafts[name].added) > 0:
			return nil, fmt.Errorf("%s would hold several resources, which JSON cannot", name)
		case existing == nil:
			changes = append(changes, Change{name, Created, content})
		case strings.Trim(content, byteOrderMark+"-. \t\r\n") == "":
			changes = append(changes, Change{name, Deleted, ""})
		default:
			changes = append(changes, Change{name, Changed, existing.encoding.encode(content)})
		}
	}
	return changes, nil
}

// origins returns the resource that each item is the new state of, or nil. A
// function may rename an item, copy it with its annotations, or drop those.
func (f *Folder) origins(items []*yaml.Node) []*resource {
	id := func(item *yaml.Node) string { return annotation(item, annotationID) }
	origins, taken := make([]*resource, len(items)), map[*resource]bool{}
	for _, key := range []func(id, identity string) string{
		func(id, identity string) string { return id + " " + identity },
		func(id, _ string) string { return id },
		func(_, identity string) string { return identity },
	} {
		free := map[string][]*resource{}
		for i, r := range f.resources {
			if k := key(strconv.Itoa(i+1), identity(r.data)); !taken[r] {
				free[k] = append(free[k], r)
			}
		}
		for i, item := range items {
			if k := key(id(item), identity(item)); origins[i] == nil && len(free[k]) > 0 {
				origins[i], free[k] = free[k][0], free[k][1:]
				taken[origins[i]] = true
			}
		}
	}
	return origins
}

func identity(item *yaml.Node) string {
	return strings.Join([]string{
		yamledit.Text(item, "apiVersion"), yamledit.Text(item, "kind"),
		yamledit.Text(item, "metadata", "namespace"), yamledit.Text(item, "metadata", "name"),
	}, " ")
}

// place puts an item in the draft of its file.
func (f *Folder) place(drafts map[string]*draft, item *yaml.Node, origin *resource) error {
	if yamledit.Text(item, "apiVersion") == "" || yamledit.Text(item, "kind") == "" {
		return errors.New("it lacks an apiVersion or a kind")
	}
	name, err := f.target(item, origin)
	if err != nil {
		return err
	}
	var original *yaml.Node
	if origin != nil {
		original = origin.data
	}
	unannotate(item, original)

	var text string
	switch {
	case origin != nil && origin.list != nil && origin.file.path == name:
		drafts[name].staying[origin.data] = item
		return nil
	case origin != nil && origin.list == nil && isJSON(name) == isJSON(origin.file.path):
		text, err = rewrite(name, origin.document, item)
	case isJSON(name):
		text, err = yamledit.NewJSON(item)
	default:
		text, err = yamledit.New(item)
	}
	if drafts[name] == nil {
		drafts[name] = &draft{}
	}
	if origin != nil && origin.file.path == name {
		drafts[name].parts[origin.part] = text
	} else {
		drafts[name].added = append(drafts[name].added, text)
	}
	return err
}

// target returns the file that an item belongs in. The function chooses it, and is not trusted.
func (f *Folder) target(item *yaml.Node, origin *resource) (string, error) {
	from := ""
	if origin != nil {
		from = origin.file.path
	}
	// A function that moves a resource may know only one of the annotations.
	name := from
	for _, key := range []string{annotationLegacyPath, annotationPath} {
		if given := annotation(item, key); given != "" && given != from {
			name = given
		}
	}
	if name == "" {
		name = path.Join(yamledit.Text(item, "metadata", "namespace"),
			strings.ToLower(yamledit.Text(item, "kind"))+"_"+cmp.Or(yamledit.Text(item, "metadata", "name"), "unnamed")+".yaml")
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

// join returns the text, with the line endings of the existing file if there is one, and how many documents it has.
func (d *draft) join(existing *file) (content string, documents int) {
	var text strings.Builder
	newline := "\n"
	if existing != nil {
		newline = yamledit.Newline(strings.Join(existing.parts, ""))
	}
	for _, part := range d.parts {
		if part != "" {
			text.WriteString(part)
			documents++
		}
	}
	for _, part := range d.added {
		if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteString(newline)
		}
		if text.Len() > 0 && !strings.HasPrefix(part, "---") {
			text.WriteString("---" + newline)
		}
		text.WriteString(strings.NewReplacer("\r\n", newline, "\n", newline).Replace(part))
		documents++
	}
	return text.String(), documents
}
