package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
)

// fields is a mapping within a document. Reading a field removes it, and what
// remains at the end is reported. So a field that no code here knows, such as
// one that is newer than this program, cannot be lost in silence.
//
// Names match in any case, as they do in Fission's CLI. That covers the older
// spellings, such as TerminationGracePeriod and Containers.
type fields struct {
	doc     *document
	path    string
	content map[string]any
}

// find returns name as the mapping spells it.
func (f fields) find(name string) (key string, found bool) {
	if _, found := f.content[name]; found {
		return name, true
	}
	for _, key := range slices.Sorted(maps.Keys(f.content)) {
		if strings.EqualFold(key, name) {
			return key, true
		}
	}
	return name, false
}

func (f fields) pathTo(name string) string {
	return strings.Trim(f.path+"."+name, ".")
}

// has reports whether a field that is not yet read holds anything.
func (f fields) has(name string) bool {
	key, _ := f.find(name)
	return !isBlank(f.content[key])
}

// child returns a mapping, which is empty if it is absent.
func (f fields) child(name string) fields {
	key, _ := f.find(name)
	content, ok := f.content[key].(map[string]any)
	if !ok {
		f.decode(name, &content)
	}
	return fields{f.doc, f.pathTo(key), content}
}

// children returns a list of mappings.
func (f fields) children(name string) []fields {
	key, _ := f.find(name)
	items, ok := f.content[key].([]any)
	if !ok {
		f.decode(name, &items)
	}
	children := make([]fields, len(items))
	for i, item := range items {
		path := fmt.Sprintf("%s[%d]", f.pathTo(key), i)
		content, ok := item.(map[string]any)
		if !ok {
			f.doc.skipFor(path, "it needs to be a mapping of names to values")
		}
		children[i] = fields{f.doc, path, content}
	}
	return children
}

func (f fields) text(name string) string { return read[string](f, name) }
func (f fields) flag(name string) bool   { return read[bool](f, name) }

// number reads a count. Fission takes a negative one as unset.
func (f fields) number(name string) int32 {
	return int32(min(max(read[int64](f, name), 0), math.MaxInt32))
}

func read[T any](f fields, name string) (value T) {
	f.decode(name, &value)
	return value
}

// decode reads a field into target, and leaves the parts for which target has
// no place. A value of the wrong type skips the whole document: a pod without
// its securityContext is not the pod that was asked for.
func (f fields) decode(name string, target any) {
	key, found := f.find(name)
	if !found {
		return
	}
	value := f.content[key]
	delete(f.content, key)
	var kept any
	if err := recode(value, target); err != nil {
		for _, wrong := range manifest.TypeErrors(value, f.pathTo(key), target, json.Unmarshal) {
			f.doc.skipFor(wrong.Field, wrong.Problem)
		}
	} else if err := recode(target, &kept); err != nil {
		f.doc.skipFor(f.pathTo(key), err.Error())
	} else if rest := subtract(value, kept); rest != nil {
		f.content[key] = rest
	}
}

func recode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// ignore reads fields that have no effect on how anything runs.
func (f fields) ignore(names ...string) {
	for _, name := range names {
		key, _ := f.find(name)
		delete(f.content, key)
	}
}

// drop reads a field for which Simmer has no place, and says so unless it is blank.
func (f fields) drop(name, remedy string) {
	if f.has(name) {
		f.report(Lost, name, "%s", remedy)
	}
	f.ignore(name)
}

func (f fields) report(level Level, name, format string, args ...any) {
	f.doc.report(level, f.pathTo(name), format, args...)
}

// subtract returns the parts of value that are not in kept, or nil.
func subtract(value, kept any) any {
	if kept == nil {
		// Encoding leaves out what is blank.
		if isBlank(value) {
			return nil
		}
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		keptFields, _ := kept.(map[string]any)
		rest := map[string]any{}
		for name, part := range value {
			key, _ := fields{content: keptFields}.find(name)
			if _, spelledSo := value[key]; key != name && spelledSo {
				rest[name] = part // Of two spellings, only one is read.
			} else if part := subtract(part, keptFields[key]); part != nil {
				rest[name] = part
			}
		}
		return rest
	case []any:
		keptItems, _ := kept.([]any)
		rest := slices.Clone(value)
		for i := range min(len(value), len(keptItems)) {
			rest[i] = subtract(value[i], keptItems[i])
		}
		return rest
	}
	return nil
}

// isBlank reports whether value holds nothing but zeros, which Fission's CLI
// writes for each field that is not set.
func isBlank(value any) bool {
	return len(leaves(value, "")) == 0
}

// leaves returns the paths of all that is not blank in value.
func leaves(value any, path string) []string {
	var paths []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, leaves(value[name], strings.TrimPrefix(path+"."+name, "."))...)
		}
	case []any:
		for i, item := range value {
			paths = append(paths, leaves(item, fmt.Sprintf("%s[%d]", path, i))...)
		}
	default:
		if !slices.Contains([]any{nil, "", false, int64(0), float64(0)}, value) {
			paths = []string{path}
		}
	}
	return paths
}
