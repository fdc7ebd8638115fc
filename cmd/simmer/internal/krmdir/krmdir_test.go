package krmdir

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/spec/resourcelist"
)

type files map[string]string

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRoot(t *testing.T, content files) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	for name, text := range content {
		must(t, root.MkdirAll(filepath.Dir(name), 0o755))
		must(t, root.WriteFile(name, []byte(text), 0o644))
	}
	return root
}

func mustHold(t *testing.T, root *os.Root, want files) {
	t.Helper()
	got := files{}
	must(t, fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := root.ReadFile(name)
			got[name] = string(content)
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the folder (-want +got):\n%s", diff)
	}
}

// plan passes the folder's input through a function on text.
func plan(t *testing.T, root *os.Root, function func(string) string) (*Folder, []Change, error) {
	t.Helper()
	folder, err := Read(root, nil)
	must(t, err)
	input, err := folder.Input(nil)
	must(t, err)
	list, err := resourcelist.Parse([]byte(function(string(input))))
	must(t, err)
	changes, err := folder.Plan(&list.Items)
	return folder, changes, err
}

func evaluate(t *testing.T, root *os.Root, function func(string) string) *Folder {
	t.Helper()
	folder, changes, err := plan(t, root, function)
	must(t, err)
	must(t, folder.Write(changes))
	return folder
}

// throughJSON is a function that, like many, keeps no comment and no order of keys.
func throughJSON(t *testing.T, change func(items []any) []any) func(string) string {
	return func(input string) string {
		var list map[string]any
		must(t, yaml.Unmarshal([]byte(input), &list))
		items, _ := list["items"].([]any)
		list["items"] = change(items)
		output, err := json.Marshal(list)
		must(t, err)
		return string(output)
	}
}

func indented(t *testing.T, text string) string {
	var out bytes.Buffer
	must(t, json.Indent(&out, []byte(text), "", "  "))
	return out.String() + "\n"
}

func metadata(item any) map[string]any { return item.(map[string]any)["metadata"].(map[string]any) }

var oddFolder = files{
	"all.yaml":   "\ufeff# Licence\r\n---\r\nkind:  ConfigMap # k\r\napiVersion: v1\r\nmetadata:\r\n  name: a\r\n  annotations: {}\r\n...\r\n---\r\n- not a resource\r\n---\r\n",
	"b/old.yml":  configMap("b") + "  annotations:\n    config.kubernetes.io/path: elsewhere.yaml",
	"b/Kptfile":  configMap("c") + "  annotations:\n",
	"d.json":     `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"d"}}`,
	"chart.yaml": "apiVersion: v1\n{{- if .x }}\nkind: [\n", "list.yaml": "apiVersion: v1\nkind: List\nitems: [{}]\n",
	"broken.yaml": "a: [", "empty.yaml": "", "binary.yaml": "\xff\x00", "notes.txt": configMap("e"), ".git/f.yaml": configMap("f"),
}

func TestFunctionThatChangesNothingChangesNoFile(t *testing.T) {
	for _, function := range []func(string) string{strings.Clone, throughJSON(t, func(items []any) []any { return items })} {
		folder, changes, err := plan(t, newRoot(t, oddFolder), function)
		if err != nil || len(changes) > 0 || folder.Len() != 4 || len(folder.Warnings) != 3 {
			t.Errorf("got %v, the changes %q, %d resources and the warnings %q", err, changes, folder.Len(), folder.Warnings)
		}
	}
}

func TestFilesSurviveAFunctionThatKeepsNoForm(t *testing.T) {
	root := newRoot(t, oddFolder)
	must(t, root.Chmod("all.yaml", 0o666))
	evaluate(t, root, throughJSON(t, func(items []any) []any {
		for _, item := range items {
			metadata(item)["namespace"] = "on"
		}
		return items
	}))
	want := maps.Clone(oddFolder)
	want["all.yaml"] = "# Licence\n---\nkind: ConfigMap # k\napiVersion: v1\nmetadata:\n  name: a\n  namespace: \"on\"\n...\n---\n- not a resource\n---\n"
	want["b/old.yml"] = configMap("b") + "  namespace: \"on\"\n"
	want["b/Kptfile"] = configMap("c") + "  namespace: \"on\"\n"
	want["d.json"] = indented(t, strings.Replace(want["d.json"], `"d"`, `"d","namespace":"on"`, 1))
	mustHold(t, root, want)
	if info, err := root.Stat("all.yaml"); err != nil || info.Mode() != 0o666 {
		t.Errorf("got %v and %v, want the old mode", info.Mode(), err)
	}
}

func TestResourcesAreAddedMovedRenamedAndDropped(t *testing.T) {
	root := newRoot(t, files{
		"1.yaml": configMap("dropped"),
		"2.yaml": configMap("dropped-too") + "---\n" + configMap("renamed # kept"),
		"3.yaml": configMap("moved   # kept"),
		"4.yaml": strings.TrimSpace(strings.ReplaceAll(configMap("stays"), "\n", "\r\n")),
	})
	evaluate(t, root, throughJSON(t, func(items []any) []any {
		metadata(items[2])["name"] = "new-name"
		metadata(items[3])["annotations"].(map[string]any)["config.kubernetes.io/path"] = "4.yaml"
		delete(metadata(items[4]), "annotations")
		return append(items[2:], map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "s", "namespace": "team"}})
	}))
	mustHold(t, root, files{
		"2.yaml":             "---\n" + configMap("new-name # kept"),
		"4.yaml":             configMap("stays") + "---\n" + configMap("moved # kept"),
		"team/secret_s.yaml": "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  namespace: team\n",
	})
}

func TestOnlyFilesThatChangeAreWritten(t *testing.T) {
	root := newRoot(t, files{"a.yaml": configMap("a"), "b.yaml": configMap("b  \r\n\r")})
	saved := time.Now().Add(-time.Hour).Truncate(time.Second)
	must(t, root.Chtimes("b.yaml", saved, saved))
	evaluate(t, root, strings.NewReplacer("name: a", "name: c").Replace)
	mustHold(t, root, files{"a.yaml": configMap("c"), "b.yaml": configMap("b  \r\n\r")})
	if info, err := root.Stat("b.yaml"); err != nil || !info.ModTime().Equal(saved) {
		t.Errorf("got %v and %v, want the old time", info, err)
	}
}

func TestWhatIsNotAResourceOutlastsEveryResource(t *testing.T) {
	others := "# Licence\n---\n- a   # list\n---\nreplicas:   2\n---\nbroken: [\n--- text\n"
	root := newRoot(t, files{
		"1.yaml": others + "---\n" + configMap("a"),
		"2.yaml": "apiVersion: v1\nkind: List\nitems:\n- {a: 1}\n- {apiVersion: v1, kind: A, metadata: {name: a}}\n",
		"3.yaml": "---\n" + configMap("a") + "...\n\n",
		"4.yaml": configMap("caf\xe9"), "5.yaml": "a\x00p\x00",
	})
	folder := evaluate(t, root, func(string) string { return "kind: ResourceList\nitems: []" })
	mustHold(t, root, files{
		"1.yaml": others, "2.yaml": "apiVersion: v1\nkind: List\nitems:\n- {a: 1}\n", "4.yaml": configMap("caf\xe9"), "5.yaml": "a\x00p\x00",
	})
	if len(folder.Warnings) != 3 {
		t.Errorf("got the warnings %q", folder.Warnings)
	}
}

func TestJSONValuesInAYAMLFileAreAllRead(t *testing.T) {
	stream := oddFolder["d.json"] + "\n" + oddFolder["d.json"]
	if folder := evaluate(t, newRoot(t, files{"a.yaml": stream}), strings.Clone); folder.Len() != 2 {
		t.Errorf("got %d resources", folder.Len())
	}
	root := newRoot(t, files{"a.yaml": configMap("a") + "---\n" + stream})
	evaluate(t, root, throughJSON(t, func(items []any) []any { return slices.Delete(items, 1, 2) }))
	mustHold(t, root, files{"a.yaml": configMap("a") + "---\n" + oddFolder["d.json"]})
	if _, err := ParseConfig([]byte(stream)); err == nil || !strings.Contains(err.Error(), "holds 2 documents") {
		t.Errorf("got %v", err)
	}
}

func TestOutputStaysAmongTheFoldersManifests(t *testing.T) {
	root, outside := newRoot(t, files{"a.yaml": configMap("a"), "chart.yaml": oddFolder["chart.yaml"], "b.json": oddFolder["d.json"]}), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(root.Name(), "out")))
	must(t, os.Symlink(filepath.Join(outside, "x.yaml"), filepath.Join(root.Name(), "link.yaml")))
	for path, want := range map[string]string{
		"../x.yaml": "not inside", "b/../../x.yaml": "not inside", outside + "/x.yaml": "not inside", `..\x.yaml`: "not inside",
		"out/x.yaml": "not a folder", "link.yaml": "was not given", "chart.yaml": "was not given",
		".github/x.yaml": "hidden", "Makefile": "not that of a YAML", "b.json": "several resources",
	} {
		_, _, err := plan(t, root, func(input string) string { return strings.ReplaceAll(input, "path: 'a.yaml'", "path: "+path) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestFileThatWasEditedMeanwhileStopsEveryWrite(t *testing.T) {
	root := newRoot(t, files{"a.yaml": configMap("a"), "b.yaml": configMap("b")})
	folder, changes, err := plan(t, root, strings.NewReplacer("ConfigMap", "Secret", "path: 'a.yaml'", "path: new/a.yaml").Replace)
	must(t, err)
	must(t, root.WriteFile("b.yaml", []byte("edited"), 0o644))
	if err := folder.Write(changes); err == nil || !strings.Contains(err.Error(), "b.yaml is no longer") {
		t.Errorf("got %v", err)
	}
	mustHold(t, root, files{"a.yaml": configMap("a"), "b.yaml": "edited"})
	if _, err := root.Stat("new"); err == nil {
		t.Error("a new folder was left")
	}
}

func TestAwkwardValuesReachTheFunctionUnchanged(t *testing.T) {
	root := newRoot(t, files{"a.yaml": configMap("a") + `data: # why
  folded: >
    one
      two

    three
  leading: |2+

       deep

  flow: &flow {a: , b: "x\ny"} # anchor
  alias: *flow # alias
  twice: # key
    value # value
  list:
    - |1
       spaced
`})
	if _, changes, err := plan(t, root, strings.Clone); err != nil || len(changes) > 0 {
		t.Errorf("got %v and the changes %q", err, changes)
	}
}

func TestRepeatedKeyInJSONIsNotDropped(t *testing.T) {
	_, err := Read(newRoot(t, files{"a.json": `{"apiVersion": "v1", "//": "a",` + "\n" + `"//": "b"}`}), nil)
	if err == nil || !strings.Contains(err.Error(), `a.json: line 2: the key "//" is already defined`) {
		t.Errorf("got %v", err)
	}
}

func TestBrokenManifestIsNamed(t *testing.T) {
	_, err := Read(newRoot(t, files{"a.yaml": configMap("a") + "---\n" + configMap("[b")}), nil)
	if err == nil || !strings.Contains(err.Error(), "a.yaml: line 9: ") {
		t.Errorf("got %v", err)
	}
	_, err = Read(newRoot(t, files{"a.yaml": configMap("a") + "---\n" + configMap("b: c")}), nil)
	if err == nil || !strings.Contains(err.Error(), "a.yaml: line 9: mapping values") {
		t.Errorf("got %v, want the line in the file", err)
	}
}

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	wide := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			saved, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			return saved
		}
	}
	for _, save := range []func(string) string{wide(unicode.LittleEndian), wide(unicode.BigEndian), strings.NewReplacer("\n", "\r").Replace} {
		root := newRoot(t, files{"a.yaml": save(configMap("a # 😀") + "---\n" + configMap("b"))})
		evaluate(t, root, strings.Clone)
		mustHold(t, root, files{"a.yaml": save(configMap("a # 😀") + "---\n" + configMap("b"))})
		evaluate(t, root, strings.NewReplacer("name: b", "name: é").Replace)
		mustHold(t, root, files{"a.yaml": configMap("a # 😀") + "---\n" + configMap("é")})
		if _, err := ParseConfig([]byte(save(configMap("a")))); err != nil {
			t.Error(err)
		}
	}
}

func TestConcatenatedFilesAreAllRead(t *testing.T) {
	head := configMap("a") + "---\n\ufeff" + configMap("b") + "\ufeff---\n" + configMap("c")
	root := newRoot(t, files{"a.yaml": head + "---\n\ufeff# last\n" + configMap("d")})
	if folder := evaluate(t, root, strings.NewReplacer("name: d", "name: e").Replace); folder.Len() != 4 {
		t.Errorf("got %d resources", folder.Len())
	}
	mustHold(t, root, files{"a.yaml": strings.ReplaceAll(head, "\ufeff", "") + "---\n# last\n" + configMap("e")})
}

func TestEscapesInJSONAreRead(t *testing.T) {
	root := newRoot(t, files{"a.json": `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"x":"\ud83d\ude00\/"}`})
	evaluate(t, root, func(input string) string {
		return strings.Replace(throughJSON(t, slices.Clone)(input), `"name":"a"`, `"name":"\ud83d\ude00"`, 1)
	})
	mustHold(t, root, files{"a.json": indented(t, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"😀"},"x":"😀/"}`)})
}

func TestFileThatCannotBeReadWholeIsRefusedWithTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"  apiVersion: v1\n  kind: A\n  metadata: {name: a}\ndata: {}\n":      "more follows its end",
		configMap("a") + configMap("b"):                                       "already defined",
		configMap("a") + "b: &b [*b]":                                         "contains itself",
		"# a\n---\n" + strings.Replace(configMap("a"), "  name", "\tname", 1): "Line 6 is indented with a tab",
	} {
		_, err := Read(newRoot(t, files{"a.yaml": content}), nil)
		_, configErr := ParseConfig([]byte(content))
		for _, err := range []error{err, configErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", content, err, want)
			}
		}
	}
}

func TestListsAndJSONStreamsAreEditedInPlace(t *testing.T) {
	list := func(names ...string) string {
		const item = "\n- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: "
		return "apiVersion: v1\nkind: List\nitems:" + item + strings.Join(names, item) + "\n"
	}
	object := func(name string) string {
		return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"` + name + `"}}`
	}
	root := newRoot(t, files{
		"1.yaml": list("dropped", "old # kept", "moved", "same") + "---\n" + configMap("old"),
		"2.yaml": list("dropped"),
		"3.json": `{"apiVersion":"v1","kind":"List","items":[` + object("old") + "," + object("dropped") + "]}\n",
		"4.json": object("same") + "\n" + object("dropped") + "\n" + object("old") + "\n",
	})
	if folder, changes, err := plan(t, root, strings.Clone); err != nil || len(changes) > 0 || folder.Len() != 11 {
		t.Fatalf("got %v, the changes %q and %d resources", err, changes, folder.Len())
	}
	evaluate(t, root, throughJSON(t, func(items []any) []any {
		for _, item := range items {
			switch meta := metadata(item); meta["name"] {
			case "old":
				meta["name"] = "new"
			case "moved":
				meta["annotations"].(map[string]any)[kioutil.PathAnnotation] = "5.yaml"
			}
		}
		return slices.DeleteFunc(items, func(item any) bool { return metadata(item)["name"] == "dropped" })
	}))
	mustHold(t, root, files{
		"1.yaml": list("new # kept", "same") + "---\n" + configMap("new"),
		"3.json": indented(t, `{"apiVersion":"v1","kind":"List","items":[`+object("new")+"]}"),
		"4.json": object("same") + "\n" + indented(t, object("new")),
		"5.yaml": configMap("moved"),
	})
}

func TestStringsFromJSONStayStringsForAnyParser(t *testing.T) {
	root := newRoot(t, files{"a.json": `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"},"ports":["22:22","no"]}`})
	evaluate(t, root, func(input string) string {
		if !strings.Contains(input, `- "22:22"`) || !strings.Contains(input, `- "no"`) {
			t.Errorf("the input lacks their quotes:\n%s", input)
		}
		return input
	})
}
