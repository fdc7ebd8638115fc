package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
)

// maxValuesBytes is what the record, a ConfigMap, can hold with room to spare.
const maxValuesBytes = 512 << 10

// Values are what the user sets of the chart's values. As in Helm, a later one wins, and settings win over files.
type Values struct {
	remembered map[string]any
	documents  []document
	settings   []func(map[string]any) error
}

// A document is one YAML document of a file of values.
type document struct {
	file   string
	values map[string]any
	// tree knows the line of each value.
	tree *yaml.Node
}

// Read adds a file of values, and calls it name in errors.
func (v *Values) Read(r io.Reader, name string) error {
	data, err := io.ReadAll(io.LimitReader(r, maxValuesBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxValuesBytes {
		return fmt.Errorf("%s is larger than %d KiB", name, maxValuesBytes>>10)
	}
	data, err = charset.Decode(data)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var tree yaml.Node
		if err := decoder.Decode(&tree); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, manifest.WithLikelyCause(err, string(data), 1))
		}
		// This refuses a repeated key, and a document that is not a mapping.
		if err := tree.Decode(&map[string]any{}); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		// Helm has the last word on what a file means: to it, "yes" is true.
		text, err := yaml.Marshal(&tree)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		values, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		v.documents = append(v.documents, document{name, values, tree.Content[0]})
	}
}

// Set adds settings in the syntax of Helm's --set.
func (v *Values) Set(settings string) { v.parseLater("--set", settings, strvals.ParseInto) }

// SetString is Set for values that stay text, even if they look like numbers.
func (v *Values) SetString(settings string) {
	v.parseLater("--set-string", settings, strvals.ParseIntoString)
}

// A setting may index a list that an earlier source gave, so it is parsed into the merged values.
func (v *Values) parseLater(flag, settings string, parse func(string, map[string]any) error) {
	v.settings = append(v.settings, func(values map[string]any) error {
		if err := parse(settings, values); err != nil {
			return fmt.Errorf("%s %s: %w", flag, settings, err)
		}
		return nil
	})
}

// SetImages says where the images are. An empty argument changes nothing.
func (v *Values) SetImages(registry, tag string) {
	image := map[string]any{}
	if registry != "" {
		image["registry"] = strings.TrimSuffix(registry, "/")
	}
	if tag != "" {
		// A digest from an earlier install would win over the tag.
		image["server"] = map[string]any{"tag": tag, "digest": ""}
		image["fetcher"] = image["server"]
	}
	v.settings = append(v.settings, func(values map[string]any) error {
		values["image"] = loader.MergeMaps(values, map[string]any{"image": image})["image"]
		return nil
	})
}

// merged returns the values as the record will give them back, so that the next install renders the same.
func (v Values) merged() (map[string]any, error) {
	values := loader.MergeMaps(nil, v.remembered)
	for _, d := range v.documents {
		values = loader.MergeMaps(values, d.values)
	}
	values, err := throughJSON(values) // Settings edit in place.
	if err != nil {
		return nil, err
	}
	for _, set := range v.settings {
		if err := set(values); err != nil {
			return nil, err
		}
	}
	return throughJSON(values)
}

func throughJSON(values map[string]any) (map[string]any, error) {
	data, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("encode the values: %w", err)
	}
	var copied map[string]any
	if err := json.Unmarshal(data, &copied); err != nil {
		return nil, fmt.Errorf("decode the values: %w", err)
	}
	return copied, nil
}

// validate holds the final values, defaults included, to the chart's schema, and names each that is wrong.
func (v Values) validate(final map[string]any, schemaJSON []byte) error {
	const location = "urn:simmer:values"
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(schemaJSON))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(location, source); err != nil {
		return err
	}
	schema, err := compiler.Compile(location)
	if err != nil {
		return err
	}
	err = schema.Validate(final)
	fault, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	problems := v.describe(fault)
	slices.Sort(problems)
	return errors.New(strings.Join(problems, "\n"))
}

func (v Values) describe(fault *jsonschema.ValidationError) (problems []string) {
	if unknown, ok := fault.ErrorKind.(*kind.AdditionalProperties); ok {
		for _, name := range unknown.Properties {
			problems = append(problems, v.blame(append(slices.Clone(fault.InstanceLocation), name), "the chart has no such value"))
		}
		return problems
	}
	if len(fault.Causes) == 0 {
		return []string{v.blame(fault.InstanceLocation, fault.ErrorKind.LocalizedString(message.NewPrinter(language.English)))}
	}
	for _, cause := range fault.Causes {
		problems = append(problems, v.describe(cause)...)
	}
	return problems
}

// blame puts before a problem the value's name and, if a file gave it, the line.
func (v Values) blame(path []string, problem string) string {
	if len(path) == 0 {
		return problem
	}
	problem = strings.Join(path, ".") + ": " + problem
	fromSettings, _ := Values{settings: v.settings}.merged() // They have been parsed once already.
	if holds(fromSettings, path) {
		return problem
	}
	for _, d := range slices.Backward(v.documents) {
		if holds(d.values, path) {
			return fmt.Sprintf("%s:%d: %s", d.file, lineOf(d.tree, path), problem)
		}
	}
	if holds(v.remembered, path) {
		return problem + " (it is from the last install; give all your values again, with --reset-values)"
	}
	return problem
}

func holds(value any, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		child, ok := value[path[0]]
		return ok && holds(child, path[1:])
	case []any:
		i, err := strconv.Atoi(path[0])
		return err == nil && i < len(value) && holds(value[i], path[1:])
	}
	return false
}

// lineOf follows path as far as it is written out: an alias ends the search.
func lineOf(node *yaml.Node, path []string) int {
	line := node.Line
	for _, step := range path {
		var next *yaml.Node
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
				line, next = child.Line, child
			} else if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == step {
				line, next = child.Line, node.Content[i+1]
			}
		}
		if next == nil {
			break
		}
		node = next
	}
	return line
}
