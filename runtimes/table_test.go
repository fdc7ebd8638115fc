package runtimes

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestEachRowMatchesItsFolder(t *testing.T) {
	for _, r := range All() {
		if r.Templates[0].Name != r.Name {
			t.Errorf("%s has no template of its own name", r.Name)
		}
		for _, template := range r.Templates {
			files, err := template.Files()
			if err != nil || files[template.Entry] == "" || files[".simmerignore"] == "" {
				t.Errorf("the template %s has %q (%v)", template.Name, files, err)
			}
		}
		if !r.Interpreted() {
			continue
		}
		if _, err := fs.Stat(r.Loader(), cmp.Or(r.Main, ".")); err != nil {
			t.Errorf("%s's loader is not embedded: %v", r.Name, err)
		}
		if _, err := fs.Stat(r.Loader(), "template"); err == nil {
			t.Errorf("%s's template would be copied into every pod", r.Name)
		}
		if !slices.Contains(r.Extensions, path.Ext(r.DefaultFile)) {
			t.Errorf("%s would not load its default file %q", r.Name, r.DefaultFile)
		}
	}
}

func TestNoFileBelongsToTwoRuntimes(t *testing.T) {
	claimed := slices.Concat(Names(), Extensions())
	slices.Sort(claimed)
	if len(slices.Compact(slices.Clone(claimed))) != len(claimed) {
		t.Errorf("one of %q is in two rows", claimed)
	}
}

func TestCommands(t *testing.T) {
	for name, want := range map[string]string{"python": "python3 -u /dir", "node": "node /dir/main.cjs", "exec": ""} {
		r, _ := Lookup(name)
		if got := strings.Join(r.LoaderCommand("/dir"), " "); got != want {
			t.Errorf("%s is started with %q, want %q", name, got, want)
		}
	}
}

func TestUnknownRuntimeHasNoLoader(t *testing.T) {
	for _, name := range []string{"", ".", "cobol", "python/_simmer"} {
		if r, ok := Lookup(name); ok || r.Interpreted() {
			t.Errorf("there is a loader for %q", name)
		}
	}
}
