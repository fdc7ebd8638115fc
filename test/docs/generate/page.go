package main

import (
	"path"
	"regexp"
	"strings"
	"text/template"

	"simmer.dev/simmer/internal/testutil/markdown"
)

// fill executes a page's template, below a comment that says what the page is generated from.
func fill(source, text string, funcs template.FuncMap, data any) (string, error) {
	parsed, err := template.New("template").Funcs(funcs).Parse(text)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString(markdown.Generated(source) + "\n\n")
	if err := parsed.Execute(&page, data); err != nil {
		return "", err
	}
	return page.String(), nil
}

// row returns one line of a table, without its newline.
func row(cells ...string) string {
	return "| " + strings.Join(cells, " | ") + " |"
}

var pagePointer = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)

// prose returns a comment as one line of Markdown. A pointer such as docs/reference/pools.md#annotations becomes
// a link, so the test of links covers the comment too.
func prose(comment string) string {
	line := strings.ReplaceAll(strings.Join(strings.Fields(comment), " "), "|", `\|`)
	return pagePointer.ReplaceAllStringFunc(line, func(pointer string) string {
		target, beside := strings.CutPrefix(pointer, "docs/reference/")
		if !beside {
			target = "../" + strings.TrimPrefix(pointer, "docs/")
		}
		file, _, _ := strings.Cut(pointer, "#")
		return "[" + path.Base(file) + "](" + target + ")"
	})
}

var commentSign = regexp.MustCompile(`(?m)^\s*#`)

// yamlProse is prose for a YAML comment, which the parser leaves its signs.
func yamlProse(comment string) string {
	return prose(commentSign.ReplaceAllString(comment, ""))
}
