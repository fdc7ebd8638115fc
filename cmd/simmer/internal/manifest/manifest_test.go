package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	first      = "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n    é\n    ---\n"
	second     = "apiVersion: v1\nkind: Service\nspec: {port: 9007199254740993}\n"
	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "\u00e9\n---\n"}}`
	secondJSON = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"Service\", \"spec\": {\"port\": 9007199254740993}\n}"
	both       = first + "---\n" + second
)

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	want := []map[string]any{
		{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"text": "é\n---\n"}},
		{"apiVersion": "v1", "kind": "Service", "spec": map[string]any{"port": int64(9007199254740993)}},
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":             both,
		"BOMs":              "\ufeff" + first + "\ufeff---\n" + second,
		"UTF-16":            wide,
		"CRLF":              strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(both, "\n", "\r"),
		"empty documents":   "%YAML 1.1\n---\n# nothing\n--- # one\n" + first + "...\n---\n\n---\n" + second + "---",
		"JSON stream":       firstJSON + "\n" + secondJSON,
		"JSON's comments":   firstJSON + strings.Replace(secondJSON, "{", `{"kind": "one", "kind": "two",`, 1),
		"JSON in YAML":      "--- " + firstJSON + "\n---\n" + second,
		"List":              `{"apiVersion": "v1", "kind": "List", "items": [` + firstJSON + "," + secondJSON + "]}",
		"typed List":        first + "---\napiVersion: v1\nkind: ServiceList\nitems: [{spec: {port: 9007199254740993}}]",
		"empty List":        both + "---\napiVersion: v1\nkind: List\nitems:\n",
		"merge after a key": first + "---\nkind: Pod\n<<: {apiVersion: v1, kind: Service, spec: {port: 9007199254740993}}", // kubectl lets it win.
		"two merge keys":    first + "---\n<<: {apiVersion: v1, kind: Service}\n<<: {spec: {port: 9007199254740993}}",
		"a tab in a header": "\t# one\n\t\n" + first + "---# two\n" + secondJSON + " # three",
		"anchors": "apiVersion: v1\nkind: List\nbase: &base {apiVersion: v1, kind: Service}\nitems:\n" +
			"- {<<: *base, kind: ConfigMap, data: {text: \"é\\n---\\n\"}}\n- {<<: *base, spec: {port: 9007199254740993}}",
	} {
		objects, err := Read(strings.NewReader(text), "app.yaml")
		var got []map[string]any
		for _, object := range objects {
			got = append(got, object.Content)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v; -want +got:\n%s", name, err, diff)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n---\n":                           "app.yaml holds no Kubernetes objects",
		first + "---\nkind: Pod\n\tspec: {}\n":       "app.yaml: line 9: found a tab",
		first + "---\n\nname: x\n":                   "app.yaml:9: not a Kubernetes object",
		first + "---\na: *missing\n":                 "line 8: unknown anchor",
		first + second:                               `line 7: the key "apiVersion" is already defined`,
		first + "a: {<<: {}}\n" + second:             `line 8: the key "apiVersion" is already defined`,
		"  apiVersion: v1\n  kind: Pod\nspec: {}\n":  "line 3: more follows its end",
		first + "---\nspec:\n    a: b\n  c: d\n":     "line 10: did not find expected key",
		first + "a: [\n  1]\nb:\n  - c\n d: e\nf: g": "line 11: did not find expected key",
		first + "a: 'b\nc: d\ne: f\n":                "line 7: found unexpected end",
		"a: 'b\nc: d\ne: f\n":                        "line 1: found unexpected end",
		first + "on: 1\nyes: 2":                      `line 8: the key "true" is already defined`,
		first + "a: \"b\nc: d\ne: \"f\"\n":           "Line 7 opens a quote",
		"{\n\"a\": 1,\n\"b\": 2\n\"c\": 3\n}":        "line 3: did not find expected ','",
		first + "a: {\nb: 1,\nb: 2,\nc: 3}":          `line 9: the key "b" is already defined`,
		"apiVersion: v1\nkind: List\nitems: {}":      "app.yaml:3: a List needs a list of items",
		first + "# caf\xe9\n":                        "app.yaml:7: the text is not UTF-8",
		secondJSON + "\n{\"kind\": [}":               "app.yaml: line 4: did not find",
		first + "a: &a [*a]":                         `line 7: the anchor "a" contains itself`,
		first + "a: {<<: [1]}":                       `line 7: "<<" needs a mapping`,
		first + "a: {{ .Values.a }}":                 "line 7: a key is a mapping",
		first + "a: !!int many":                      "line 7: the value does not fit its tag !!int",
		first + "a: .inf":                            "app.yaml:1: json: unsupported value",
		"{apiVersion: v1, kind: A}\nb: c":            "more follows its end",
		"&a\n apiVersion: v1\n kind: A\nb: c":        "more follows its end",
		"```yaml\n" + first:                          "Line 1 is a Markdown fence",
		first + "---\nspec:\n\ta: b\n":               "Line 9 is indented with a tab",
		"a:\u00a0b\nc: d\n":                          "Line 1 has a no-break space",
		"{\n  // why\n  \"a\": 1}":                   "Line 2 is a comment",
		"a\x00p\x00":                                 "save it as UTF-8",
		"apiVersion: v1\nkind: List\nitems:\n- 3":    "app.yaml:4: not a Kubernetes object",
	} {
		if _, err := Read(strings.NewReader(text), "app.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestSplitLosesNothing(t *testing.T) {
	want := []Document{
		{Comments: "# a\n", Line: 2},
		{Marker: "--- # b\n", Comments: "\n", Text: "k: |\n  ---\n---x: 1\n", Line: 4},
		{Marker: "...\n", Text: "{}\n", Line: 8, IsJSON: true},
		{Text: "{\n} ", Line: 9, IsJSON: true},
		{Text: "# c\n", Line: 10},
		{Marker: "---", Line: 11},
	}
	var text strings.Builder
	for _, document := range want {
		text.WriteString(document.String())
	}
	if diff := cmp.Diff(want, Split(text.String())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFieldIsPlacedWhereItWasWritten(t *testing.T) {
	const text = `# A comment
---
apiVersion: v1
kind: List
shared: &shared
  a.b: 1
items:
- apiVersion: v1
  kind: Pod
  labels:
    a: {b: 2}
    <<: *shared
  ports:
  - name: x
  - name: y
    Port: 80
---
{"apiVersion": "v1", "kind": "Pod"}
{"apiVersion": "v1", "kind": "Pod",
	"spec": {
		"path": "\/\ud83d\ude00",
		"port": 80}}`
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		objects, err := Read(strings.NewReader("\ufeff"+strings.ReplaceAll(text, "\n", newline)), "f")
		if err != nil {
			t.Fatal(err)
		}
		for i, places := range []map[string]string{
			{"": "f:8", "labels.a": "f:11", "labels[a.b]": "f:6", "labels.a.b": "f:6", "ports[1].port": "f:16", "ports[1].absent": "f:15", "ports[2]": "f:13"},
			{"": "f:18", "spec": "f:18"},
			{"": "f:19", "spec.port": "f:22"},
		} {
			for path, want := range places {
				if got := objects[i].Place(path); got != want {
					t.Errorf("with %q, field %q of object %d is at %s, want %s", newline, path, i, got, want)
				}
			}
		}
	}
}
