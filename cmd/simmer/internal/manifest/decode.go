package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// strictDecoder is the API server's. Its scheme is empty, so it fills whatever type it is given.
var strictDecoder = serializer.NewCodecFactory(runtime.NewScheme(), serializer.EnableStrict).UniversalDeserializer()

// A fieldError is how strictDecoder reports an unknown field.
type fieldError interface {
	error
	FieldPath() string
}

// decode fills typed from the object. It returns a line for each field that typed
// lacks, or an error with a line for each value that it cannot hold.
func (o Object) decode(typed runtime.Object) (unknown []string, err error) {
	data, err := json.Marshal(o.Content)
	if err != nil {
		return nil, o.placeErrors("", err)
	}
	_, _, err = strictDecoder.Decode(data, nil, typed)
	if err == nil {
		return nil, nil
	}
	strict, ok := runtime.AsStrictDecodingError(err)
	if !ok {
		var errs []error
		for _, wrong := range TypeErrors(o.Content, "", typed, utiljson.Unmarshal) {
			errs = append(errs, errors.New(o.About(wrong.Field, wrong.Field+": "+wrong.Problem)))
		}
		return nil, cmp.Or(errors.Join(errs...), o.placeErrors("", err))
	}
	for _, err := range strict.Errors() {
		if wrong, ok := errors.AsType[fieldError](err); ok {
			unknown = append(unknown, o.About(wrong.FieldPath(), wrong.Error()))
		}
	}
	return unknown, nil
}

// A TypeError is a value that its field cannot hold.
type TypeError struct{ Field, Problem string }

// TypeErrors finds what in value, the field at path, keeps unmarshal from filling what target points to.
// A decoder's own error names one fault, with no index of a list, and for a quantity or a duration no field at all.
func TypeErrors(value any, path string, target any, unmarshal func([]byte, any) error) []TypeError {
	return typeErrors(value, path, func(value any) error {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return unmarshal(data, reflect.New(reflect.TypeOf(target).Elem()).Interface())
	})
}

// typeErrors tries each part of value alone in its place.
func typeErrors(value any, path string, try func(any) error) (found []TypeError) {
	err := try(value)
	if err == nil {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		if try(map[string]any{}) != nil {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = append(found, typeErrors(value[name], joinPath(path, name), func(part any) error { return try(map[string]any{name: part}) })...)
		}
	case []any:
		if try([]any{}) != nil {
			break
		}
		for i, item := range value {
			found = append(found, typeErrors(item, fmt.Sprintf("%s[%d]", path, i), func(part any) error { return try([]any{part}) })...)
		}
	case int64, float64:
		// Quotes are no remedy for a duration without a unit.
		if quoted := try(fmt.Sprint(value)); quoted != nil && neededKind(err) == reflect.String {
			err = quoted
		}
	}
	if len(found) == 0 {
		return []TypeError{{path, explainType(err)}}
	}
	return found
}

func neededKind(err error) reflect.Kind {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return mismatch.Type.Kind()
	}
	return reflect.Invalid
}

// explainType words a value of the wrong type, most often a bare 8080 or true
// where Kubernetes wants text.
func explainType(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err.Error()
	}
	var need string
	switch mismatch.Type.Kind() {
	case reflect.String:
		need = "text; put the value in quotes"
	case reflect.Bool:
		need = "true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		need = "a whole number, without quotes"
	case reflect.Slice:
		need = "a list"
	default:
		need = "a mapping of names to values"
	}
	return fmt.Sprintf("it has a value of type %s where it needs %s", mismatch.Value, need)
}
