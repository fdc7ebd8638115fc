package krmdir

import (
	"errors"
	"regexp"
	"strings"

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
	return encodeYAML(root.Copy(), yaml.SequenceIndentStyle(yaml.DeriveSeqIndentStyle(model)))
}

// encodeYAML simplifies root's style, step by step, until the text reads back as the same data.
// The library gets some block scalars, and some places for a comment, wrong.
func encodeYAML(root *yaml.RNode, indent yaml.SequenceIndentStyle) (string, error) {
	for _, simplify := range []func(*yaml.Node){normalize, spellNull, quoteLines, uncomment} {
		manifest.Walk(root.Document(), simplify)
		data, err := yaml.MarshalWithOptions(root.Document(), &yaml.EncoderOptions{SeqIndent: indent})
		if err != nil {
			continue
		}
		read, err := manifest.Document{Text: string(data), Line: 1}.Node()
		if err == nil && sameData(root.YNode(), read.YNode()) {
			return string(data), nil
		}
	}
	return "", errors.New("the data cannot be written as YAML")
}

func normalize(node *yaml.Node) {
	// The library, which the function may use too, adds line breaks to a folded scalar.
	if node.Style&yaml.FoldedStyle != 0 {
		node.Style = yaml.LiteralStyle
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

func spellNull(node *yaml.Node) {
	if node.ShortTag() == yaml.NodeTagNull {
		node.Value = "null"
	}
}

func quoteLines(node *yaml.Node) {
	if strings.ContainsAny(node.Value, "\n\u0085\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
}

func uncomment(node *yaml.Node) { node.HeadComment, node.LineComment, node.FootComment = "", "", "" }

// Kubernetes reads YAML 1.1, in which these are not strings.
var needsQuotes = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// useBlockStyle makes data that was read from JSON look like YAML.
func useBlockStyle(root *yaml.Node) {
	manifest.Walk(root, func(node *yaml.Node) {
		if !needsQuotes.MatchString(node.Value) {
			node.Style = 0
		}
	})
}
