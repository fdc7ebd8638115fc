// Package manualtest reads the repository's Markdown for the tests that hold it to the product.
package manualtest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"simmer.dev/simmer/internal/testutil/checkout"
	"simmer.dev/simmer/internal/testutil/markdown"
)

// A Page is one Markdown file.
type Page struct {
	// Path starts at the repository's root.
	Path    string
	Source  string
	Anchors []string
	// Links are the links' targets.
	Links  []string
	Blocks []Block
	// Spans are the pieces of code inside sentences and tables.
	Spans []string
}

// A Block is a block of code.
type Block struct {
	// Where is the page's path and the block's first line, as PATH:LINE.
	Where    string
	Language string
	// File is the NAME in a fence such as "```python file=NAME": the reader saves the block as that.
	File string
	Text string
}

// Files returns the paths of the files below one of the repository's folders, less hidden and installed ones.
func Files(t testing.TB, folder string) (paths []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(checkout.Path(".")), folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == folder {
			return err
		}
		skipped := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || entry.Name() == "__pycache__"
		if skipped && entry.IsDir() {
			return fs.SkipDir
		}
		if !skipped && !entry.IsDir() {
			paths = append(paths, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// ReadFile returns the text of one of the repository's files.
func ReadFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(checkout.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Pages returns the pages at the root, in docs and in examples.
func Pages(t testing.TB) (pages []*Page) {
	t.Helper()
	for _, name := range Files(t, ".") {
		folder, _, nested := strings.Cut(name, "/")
		if path.Ext(name) == ".md" && (!nested || folder == "docs" || folder == "examples") {
			pages = append(pages, Read(t, name))
		}
	}
	return pages
}

// Read parses one page.
func Read(t testing.TB, name string) *Page {
	t.Helper()
	page := &Page{Path: name, Source: ReadFile(t, name)}
	source := []byte(page.Source)
	page.collect(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), source)
	return page
}

func (p *Page) collect(node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.Heading:
		p.Anchors = append(p.Anchors, markdown.Anchor(plainText(node, source)))
	case *ast.Link:
		p.Links = append(p.Links, string(node.Destination))
	case *ast.CodeSpan:
		p.Spans = append(p.Spans, plainText(node, source))
	case *ast.FencedCodeBlock:
		block := p.block(node, source)
		if node.Info != nil {
			block.Language, block.File, _ = strings.Cut(string(node.Info.Value(source)), " file=")
		}
		p.Blocks = append(p.Blocks, block)
	case *ast.CodeBlock:
		p.Blocks = append(p.Blocks, p.block(node, source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		p.collect(child, source)
	}
}

func (p *Page) block(node ast.Node, source []byte) Block {
	block := Block{Where: p.Path, Text: string(node.Lines().Value(source))}
	if node.Lines().Len() > 0 {
		block.Where += fmt.Sprint(":", 1+bytes.Count(source[:node.Lines().At(0).Start], []byte("\n")))
	}
	return block
}

func plainText(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(plainText(child, source))
	}
	return all.String()
}
