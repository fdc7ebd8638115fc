package install

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
)

// maxValuesBytes is what a release, which is kept in a Secret, can hold beside the chart.
const maxValuesBytes = 512 << 10

// Values are what the user sets of the chart's values. As in Helm, a later one wins.
type Values struct {
	edits []func(values map[string]any) error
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
		return fmt.Errorf("%s: %w", name, err)
	}
	// Helm's reader would refuse a directive, and would drop a repeated key in silence.
	roots, err := manifest.Parse(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, root := range roots {
		values, isMapping := manifest.Data(root).(map[string]any)
		if !isMapping {
			return fmt.Errorf("%s:%d: the values are not a mapping", name, root.Line)
		}
		v.merge(values)
	}
	return nil
}

// Set adds settings in the syntax of Helm's --set.
func (v *Values) Set(settings string) { v.parseLater("--set", settings, strvals.ParseInto) }

// SetString is Set for values that stay text, even if they look like numbers.
func (v *Values) SetString(settings string) {
	v.parseLater("--set-string", settings, strvals.ParseIntoString)
}

// A setting may index a list that an earlier source gave, so it is parsed into the merged values.
func (v *Values) parseLater(flag, settings string, parse func(string, map[string]any) error) {
	v.edits = append(v.edits, func(values map[string]any) error {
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
	v.merge(map[string]any{"image": image})
}

func (v *Values) merge(more map[string]any) {
	v.edits = append(v.edits, func(values map[string]any) error {
		maps.Copy(values, loader.MergeMaps(values, more))
		return nil
	})
}

// over lays the values over remembered, which it may change.
func (v Values) over(remembered map[string]any) (map[string]any, error) {
	values := loader.MergeMaps(nil, remembered)
	for _, edit := range v.edits {
		if err := edit(values); err != nil {
			return nil, err
		}
	}
	if _, found, _ := unstructured.NestedFieldNoCopy(values, "image", "registry"); !found {
		return nil, ErrNoRegistry
	}
	// A release stores them as JSON. Numbers take that form now, so that the next install renders the same.
	data, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("encode the values: %w", err)
	}
	var stored map[string]any
	err = json.Unmarshal(data, &stored)
	return stored, err
}
