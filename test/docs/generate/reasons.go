package main

import (
	_ "embed"
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"simmer.dev/simmer/internal/testutil/markdown"
)

//go:embed reasons.md.tmpl
var reasonsTemplate string

// reasonComment is the form of a reason's comment. The status is left out for a reason that no caller gets.
var reasonComment = regexp.MustCompile(`^Reason\w+ (?:\((\d{3})\) )?means that (.+) Remedy: (.+)$`)

// reasonsPage fills in a template that gives every reason of package api one row, through these functions:
//
//	reason CODE                         the row comes from the constant's comment
//	explain CODE STATUS MEANING REMEDY  for a code that has no such comment; the product must have it as a string
func reasonsPage(text string, code *productCode) (string, error) {
	comments, literals := reasonComments(code), stringLiterals(code)
	unlisted, listed := maps.Clone(comments), map[string]bool{}
	explain := func(name, status, meaning, remedy string) (string, error) {
		switch {
		case !literals[strconv.Quote(name)]:
			return "", fmt.Errorf("nothing reports the reason %s", name)
		case listed[name]:
			return "", fmt.Errorf("the reason %s is listed twice", name)
		case meaning == "" || remedy == "":
			return "", fmt.Errorf("the reason %s needs a meaning and a remedy", name)
		}
		listed[name] = true
		delete(unlisted, name)
		return row(markdown.Code(name), status, sentence(meaning), sentence(remedy)), nil
	}
	reason := func(name string) (string, error) {
		parts := reasonComment.FindStringSubmatch(comments[name])
		if parts == nil {
			return "", fmt.Errorf(`package api needs a constant with the comment "Reason%s (STATUS) means that MEANING. Remedy: REMEDY."`, name)
		}
		return explain(name, parts[1], parts[2], parts[3])
	}
	page, err := fill("the comments in api/reasons.go and test/docs/generate/reasons.md.tmpl", text, template.FuncMap{"reason": reason, "explain": explain}, nil)
	if err != nil {
		return "", err
	}
	if len(unlisted) > 0 {
		return "", fmt.Errorf("reasons.md.tmpl does not list these reasons: %s", strings.Join(slices.Sorted(maps.Keys(unlisted)), ", "))
	}
	return page, nil
}

// reasonComments returns the comment of each Reason in package api, on one line, by its code.
func reasonComments(code *productCode) map[string]string {
	comments := map[string]string{}
	for _, file := range code.files["api"] {
		for spec, doc := range constants(file) {
			if declared, ok := spec.Type.(*ast.Ident); ok && declared.Name == "Reason" {
				name, _ := code.evaluate("api", spec.Names[0].Name)
				comments[name] = strings.Join(strings.Fields(doc.Text()), " ")
			}
		}
	}
	return comments
}

// stringLiterals returns the product's strings as they are written, with their quotes.
func stringLiterals(code *productCode) map[string]bool {
	literals := map[string]bool{}
	for _, file := range slices.Concat(slices.Collect(maps.Values(code.files))...) {
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				literals[literal.Value] = true
			}
		}
	}
	return literals
}

// sentence returns a clause as prose that starts with a capital, unless it starts with a name that never has one.
func sentence(clause string) string {
	if !strings.HasPrefix(clause, "poolctl") {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return prose(clause)
}
