package docs

import (
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/checkout"
	"simmer.dev/simmer/internal/testutil/manualtest"
)

// resolve returns the file that a link leads to, from the repository's root, or "" if it leaves the repository.
func resolve(t *testing.T, page *manualtest.Page, link string) (file, anchor string) {
	t.Helper()
	target, err := url.Parse(link)
	switch {
	case err != nil:
		t.Fatalf("%s: %v", page.Path, err)
	case target.IsAbs():
		return "", ""
	case target.Path == "":
		return page.Path, target.Fragment
	}
	return path.Join(path.Dir(page.Path), target.Path), target.Fragment
}

func TestLinksResolve(t *testing.T) {
	pages := manualtest.Pages(t)
	anchors := map[string][]string{}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			file, anchor := resolve(t, page, link)
			if _, err := os.Stat(checkout.Path(file)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.Path, link)
			} else if anchor != "" && !slices.Contains(anchors[file], anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page.Path, link)
			}
		}
	}
}

func TestAnIndexListsEveryPage(t *testing.T) {
	var listed []string
	// The last is generated, and lists the page of each kind.
	for _, name := range []string{"README.md", "docs/README.md", "docs/reference/api/README.md"} {
		index := manualtest.Read(t, name)
		for _, link := range index.Links {
			file, _ := resolve(t, index, link)
			listed = append(listed, file)
		}
	}
	for _, file := range manualtest.Files(t, "docs") {
		if !slices.Contains(listed, file) {
			t.Errorf("neither README.md nor docs/README.md lists %s", file)
		}
	}
}

func TestMakeTargetsExist(t *testing.T) {
	makefile := manualtest.ReadFile(t, "Makefile")
	for _, page := range manualtest.Pages(t) {
		lines := slices.Clone(page.Spans)
		for _, block := range page.Blocks {
			lines = slices.AppendSeq(lines, strings.Lines(block.Script()))
		}
		for _, line := range lines {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "make" && !strings.Contains(makefile, "\n"+words[1]+":") {
				t.Errorf("%s says make %s, but there is no such target", page.Path, words[1])
			}
		}
	}
}
