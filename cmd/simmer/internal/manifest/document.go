package manifest

import (
	"encoding/json"
	"regexp"
	"strings"
)

// A Document is one YAML document or JSON value of a file.
type Document struct {
	// Marker is what ended the document before, such as "---\n". It may be empty.
	Marker string
	// Comments are the comments and blank lines between Marker and Text.
	Comments string
	Text     string
	// Line is where Text starts in its file.
	Line   int
	IsJSON bool
}

// String returns the document's part of its file.
func (d Document) String() string { return d.Marker + d.Comments + d.Text }

var (
	// YAML has three line breaks, and lets each document begin with a byte order mark.
	lineBreaks = strings.NewReplacer("\r\n\ufeff", "\n", "\r\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

	marker          = regexp.MustCompile(`(?m)^(---|\.\.\.|%YAML[ \t]+[0-9.]+)([ \t]*(#.*)?(\n|\z)|[ \t]+)`)
	leadingComments = regexp.MustCompile(`\A([\t\p{Z}]*(#.*)?(\n|\z))*`)
)

// Split cuts a file where kubectl does: at each "---", and between the values of a JSON stream.
// Unlike the readers of kubectl and kio, it keeps all of the text and its lines, and accepts
// the rest of YAML's markers.
func Split(text string) []Document {
	text = lineBreaks.Replace(text)
	var documents []Document
	var previous string
	start, line := 0, 1
	for _, at := range append(marker.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		comments := leadingComments.FindString(text[start:at[0]])
		line += strings.Count(previous+comments, "\n")
		document := Document{Marker: previous, Comments: comments, Text: text[start+len(comments) : at[0]], Line: line}
		documents = append(documents, splitJSON(document)...)
		line += strings.Count(document.Text, "\n")
		previous, start = text[at[0]:at[1]], at[1]
	}
	return documents
}

// splitJSON returns the JSON values that a document begins with, and then the rest of it.
func splitJSON(rest Document) []Document {
	var values []Document
	for {
		var value json.RawMessage
		decoder := json.NewDecoder(strings.NewReader(rest.Text))
		if decoder.Decode(&value) != nil || value[0] != '{' && value[0] != '[' {
			return append(values, rest)
		}
		end := int(decoder.InputOffset())
		end += len(rest.Text[end:]) - len(strings.TrimLeft(rest.Text[end:], " \t\n"))
		first := rest
		first.Text, first.IsJSON = rest.Text[:end], true
		values = append(values, first)
		rest = Document{Text: rest.Text[end:], Line: rest.Line + strings.Count(first.Text, "\n")}
	}
}
