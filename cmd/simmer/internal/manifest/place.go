package manifest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Place says where a field was written, as in "app.yaml:12", given a path such as
// spec.ports[0].name or metadata.labels[a.b/c]. An absent field is placed with the
// nearest one around it. The place is empty if the object did not come from Read.
func (o Object) Place(path string) string {
	if o.root == nil {
		return ""
	}
	line := o.root.Line
	for node, rest := o.root, joinPath(o.path, path); node != nil; {
		var key *yaml.Node
		key, node, rest = step(node, rest)
		if key != nil {
			line = key.Line
		}
	}
	return fmt.Sprintf("%s:%d", o.file, line)
}

// step follows the start of path into node. An item is its own key. Both are nil if there is no such child.
func step(node *yaml.Node, path string) (key, value *yaml.Node, rest string) {
	path = strings.TrimPrefix(path, ".")
	if node.Kind == yaml.SequenceNode {
		number, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], rest
		}
		return nil, nil, ""
	}
	// A name may hold dots, so the longest that fits is taken. Fission's names match in any case.
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for i := 0; i+1 < len(node.Content); i += 2 {
			name := node.Content[i].Value
			if strings.HasPrefix(path, "[") {
				name = "[" + name + "]"
			}
			if len(name) > len(path) || !equal(path[:len(name)], name) {
				continue
			}
			if after := path[len(name):]; (after == "" || after[0] == '.' || after[0] == '[') && (key == nil || len(after) < len(rest)) {
				key, value, rest = node.Content[i], node.Content[i+1], after
			}
		}
		if key != nil {
			break
		}
	}
	return key, value, rest
}

func joinPath(outer, inner string) string { return strings.Trim(outer+"."+inner, ".") }

// About begins text with the object and the place of one of its fields, as in "app.yaml:12: Pod web: text".
func (o Object) About(path, text string) string {
	object := unstructured.Unstructured{Object: o.Content}
	return fmt.Sprintf("%s: %s: %s", o.Place(path), strings.TrimSpace(object.GetKind()+" "+object.GetName()), text)
}

// placeErrors gives each of the faults in err a line with its place. Their paths start at the field outer.
func (o Object) placeErrors(outer string, err error) error {
	faults := []error{err}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		faults = all.Errors()
	}
	var placed []error
	for _, fault := range faults {
		path := outer
		if wrong, ok := errors.AsType[*field.Error](fault); ok {
			path = joinPath(outer, wrong.Field)
			fault = fmt.Errorf("%s: %s", path, wrong.ErrorBody())
		}
		placed = append(placed, errors.New(o.About(path, fault.Error())))
	}
	return errors.Join(placed...)
}
