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
		for _, file := range []string{r.Project.Entry, ".simmerignore"} {
			if _, err := fs.Stat(r.Template(), file); err != nil {
				t.Errorf("%s's template: %v", r.Name, err)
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
