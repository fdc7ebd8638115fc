package krmdir

import (
	"errors"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/jsonnode"
)

// encode returns the text of a document. Its sequences are indented like those in the text model.
func encode(root *yaml.RNode, asJSON bool, model string) (string, error) {
	if asJSON {
		data, err := jsonnode.Encode(root.YNode())
		return string(data), err
	}
	if err := yaml.ClearEmptyAnnotations(root); err != nil { // As kio will.
		return "", err
	}
	manifest.Walk(root.Document(), makeEncodable)
	indented := yaml.NewRNode(yaml.CopyYNode(root.Document()))
	if err := indented.PipeE(yaml.SetAnnotation(kioutil.SeqIndentAnnotation, yaml.DeriveSeqIndentStyle(model))); err != nil {
		return "", err
	}
	text, err := kio.StringAll([]*yaml.RNode{indented})
	if err != nil {
		return "", err
	}
	// A fault of the encoder must not reach the user's file.
	if read, err := yaml.Parse(text); err != nil || !sameData(root.YNode(), read.YNode()) {
		return "", errors.New("the function's output cannot be written as YAML without changing it")
	}
	return text, nil
}

// kio changes the text of a block scalar that begins with white space, ends with a blank line, or has one of Unicode's line breaks.
var unsafeInBlock = regexp.MustCompile(`(?s)\A\s.*\n|\A\n|\n\n\z|[\x{85}\x{2028}\x{2029}]`)

// makeEncodable gives a node a form that kio writes without changing its data or losing its comment.
func makeEncodable(node *yaml.Node) {
	switch {
	case unsafeInBlock.MatchString(node.Value):
		node.Style = yaml.DoubleQuotedStyle
	case node.Style&yaml.FoldedStyle != 0:
		node.Style = yaml.LiteralStyle // kio adds line breaks to a folded scalar.
	case node.Style&yaml.FlowStyle != 0:
		manifest.Walk(node, func(inner *yaml.Node) {
			if inner.Tag == yaml.NodeTagNull {
				inner.Value = "null" // Here kio would write nothing as an empty string.
			}
		})
	}
	// It writes the line comment of a block only from its key, and that of any other value only from the value.
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		comment := strings.TrimSpace(key.LineComment + " " + value.LineComment)
		if len(value.Content) > 0 && value.Style&yaml.FlowStyle == 0 {
			key.LineComment, value.LineComment = comment, ""
		} else {
			key.LineComment, value.LineComment = "", comment
		}
	}
}

// Kubernetes and many functions read YAML 1.1, in which "no", "22:22" and the like are not strings.
var needsQuotes = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// useBlockStyle makes data that was read from JSON look like YAML.
func useBlockStyle(root *yaml.Node) {
	manifest.Walk(root, func(node *yaml.Node) {
		if !needsQuotes.MatchString(node.Value) {
			node.Style = 0
		}
	})
}
