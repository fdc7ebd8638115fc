package main

import (
	_ "embed"
	"errors"
	"fmt"
	"go/ast"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

//go:embed limits.md.tmpl
var limitsTemplate string

var limitMarker = regexp.MustCompile(`\+limit=(\S*)`)

// limitsPage fills in a template whose functions count, bytes and duration each print one figure. They take one of:
//
//	"source-bytes"               the constant whose line ends in the comment +limit=source-bytes
//	"chart:router.queueDepth"    the default of a chart value
//	"Function:spec.loadTimeout"  the default of a field
func limitsPage(text string, code *productCode, values []value, kinds []kind) (string, error) {
	figures, err := markedConstants(code)
	if err != nil {
		return "", err
	}
	unused := maps.Clone(figures)
	for _, v := range values {
		figures["chart:"+v.path] = v.node.Value
	}
	for _, k := range kinds {
		for _, f := range flatten(k.fields()) {
			if f.Default != nil {
				figures[k.Names.Kind+":"+f.path] = strings.Trim(string(f.Default.Raw), `"`)
			}
		}
	}

	funcs := template.FuncMap{}
	for name, format := range map[string]func(string) (string, error){"count": formatCount, "bytes": formatBytes, "duration": formatDuration} {
		funcs[name] = func(id string) (string, error) {
			figure, known := figures[id]
			if !known {
				return "", fmt.Errorf("no +limit marker, chart value or field's default has the ID %s", id)
			}
			delete(unused, id)
			return format(figure)
		}
	}
	page, err := fill("test/docs/generate/limits.md.tmpl and the constants marked +limit", text, funcs, nil)
	if err != nil {
		return "", err
	}
	if len(unused) > 0 {
		return "", fmt.Errorf("limits.md.tmpl does not state these marked limits: %s", strings.Join(slices.Sorted(maps.Keys(unused)), ", "))
	}
	return page, nil
}

// markedConstants returns the values of the marked constants, by ID.
func markedConstants(code *productCode) (map[string]string, error) {
	figures, places := map[string]string{}, map[string]string{}
	var errs []error
	for _, folder := range slices.Sorted(maps.Keys(code.files)) {
		for _, file := range code.files[folder] {
			names := map[*ast.CommentGroup][]*ast.Ident{}
			for spec := range constants(file) {
				names[spec.Comment] = spec.Names
			}
			for _, comment := range file.Comments {
				match := limitMarker.FindStringSubmatch(comment.Text())
				if match == nil {
					continue
				}
				id, place := match[1], code.positions.Position(comment.Pos()).String()
				if len(names[comment]) != 1 {
					errs = append(errs, fmt.Errorf("%s: +limit=%s must end the line of one package-level constant", place, id))
					continue
				}
				if places[id] != "" {
					errs = append(errs, fmt.Errorf("%s: +limit=%s is also at %s", place, id, places[id]))
				}
				figure, ok := code.evaluate(folder, names[comment][0].Name)
				if !ok {
					errs = append(errs, fmt.Errorf("%s: +limit=%s must be made of literals, Simmer's constants and units of time", place, id))
				}
				figures[id], places[id] = figure, place
			}
		}
	}
	return figures, errors.Join(errs...)
}

func wholeNumber(figure string) (int64, error) {
	quantity, err := resource.ParseQuantity(figure)
	number, whole := quantity.AsInt64()
	if err != nil || !whole {
		return 0, fmt.Errorf("%q is not a whole number", figure)
	}
	return number, nil
}

// withCommas returns 10000 as 10,000.
func withCommas(number int64) string {
	if number < 1000 {
		return strconv.FormatInt(number, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(number/1000), number%1000)
}

func formatCount(figure string) (string, error) {
	number, err := wholeNumber(figure)
	return withCommas(number), err
}

// formatBytes uses the largest unit that divides the size, so that nothing is rounded.
func formatBytes(figure string) (string, error) {
	size, err := wholeNumber(figure)
	unit := "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return withCommas(size) + " " + unit, err
}

func formatDuration(figure string) (string, error) {
	const day = 24 * time.Hour
	length, err := time.ParseDuration(figure)
	switch {
	case err != nil:
		return "", err
	case length > day && length%day == 0:
		return fmt.Sprintf("%d days", length/day), nil
	case length%time.Hour == 0:
		return fmt.Sprintf("%d h", length/time.Hour), nil
	case length%time.Minute == 0:
		return fmt.Sprintf("%d min", length/time.Minute), nil
	default:
		return fmt.Sprintf("%g s", length.Seconds()), nil
	}
}
