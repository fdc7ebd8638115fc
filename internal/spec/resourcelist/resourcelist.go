// Package resourcelist reads what a KRM function prints.
package resourcelist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"simmer.dev/simmer/internal/x/jsonnode"
)

// kind is that of a function's output, which may have any apiVersion.
const kind = "ResourceList"

// A List is a function's output.
type List struct {
	Kind string
	// Items is a sequence, unless the function left it out.
	Items   yaml.Node
	Results Results
}

// Parse reads one ResourceList, in YAML or JSON.
func Parse(output []byte) (*List, error) {
	if !json.Valid(output) {
		return Read(bytes.NewReader(output))
	}
	root, err := jsonnode.Decode(output)
	if err != nil {
		return nil, err
	}
	return decodeList(root.Decode)
}

// Read is Parse for output that is still being written. After an error, some may be unread.
// It refuses the escapes that only JSON has, so Parse may succeed where it fails.
func Read(output io.Reader) (*List, error) {
	decoder := yaml.NewDecoder(output)
	list, err := decodeList(decoder.Decode)
	if err != nil {
		return nil, err
	}
	for {
		var more yaml.Node
		switch err := decoder.Decode(&more); {
		case errors.Is(err, io.EOF):
			return list, nil
		case err != nil:
			return nil, err
		case more.Content[0].ShortTag() != "!!null":
			return nil, errors.New("it holds more than one document")
		}
	}
}

func decodeList(decode func(any) error) (*List, error) {
	var list List
	switch err := decode(&list); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		return nil, err
	case list.Kind != kind:
		return nil, fmt.Errorf("its kind is %.64q", list.Kind)
	case list.Items.Kind != yaml.SequenceNode && list.Items.ShortTag() != "!!null":
		return nil, errors.New("its items are not a list")
	}
	return &list, nil
}

// A Result is one finding of a function.
type Result struct {
	Message, Severity string
	Resource          struct {
		APIVersion            string `yaml:"apiVersion"`
		Kind, Namespace, Name string
	} `yaml:"resourceRef"`
	Field, File struct{ Path string }
}

// String words the result as Porch does.
func (r Result) String() string {
	resource := joinPresent("/", r.Resource.APIVersion, r.Resource.Kind, r.Resource.Namespace, r.Resource.Name)
	return joinPresent(" ", "["+cmp.Or(r.Severity, "info")+"]", resource, r.Field.Path) + ": " + r.Message
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Results are all of a function's findings.
type Results []Result

// Failed reports whether any has the severity error.
func (rs Results) Failed() bool {
	return slices.ContainsFunc(rs, func(r Result) bool { return r.Severity == "error" })
}

// String separates the results with blank lines.
func (rs Results) String() string {
	texts := make([]string, len(rs))
	for i, r := range rs {
		texts[i] = r.String()
	}
	return strings.Join(texts, "\n\n")
}
