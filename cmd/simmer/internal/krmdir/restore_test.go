package krmdir

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"simmer.dev/simmer/internal/spec/resourcelist"
)

// returning is a function whose output is the ConfigMap a, with the fields in body.
func returning(body string) func(string) string {
	return func(string) string {
		return "kind: ResourceList\nitems:\n- " + strings.ReplaceAll(configMap("a")+body, "\n", "\n  ")
	}
}

func TestCommentsOrderAndSpellingStay(t *testing.T) {
	for name, c := range map[string]struct{ before, output, want string }{
		"nothing": {
			before: "b:   0x10\n\na: [ 1,2 ]\nday: 2020-01-01\n", output: "a: [1, 2]\nb: 16\nday: '2020-01-01'",
			want: "b:   0x10\n\na: [ 1,2 ]\nday: 2020-01-01\n",
		},
		"a value": {
			before: "a: 1 # one\n# about b\nb: 'x' # two\nc: 3\n# end\n", output: "c: 3\nb: z\na: 1",
			want: "a: 1 # one\n# about b\nb: z # two\nc: 3\n# end\n",
		},
		"values of YAML 1.1": {
			before: "tty: yes\nmode: 0644\ntext: 'no'\n80: a\nz: 1\n", output: "tty: \"yes\"\nmode: 420\ntext: no\n\"80\": a\nz: 2",
			want: "tty: yes\nmode: 0644\ntext: 'no'\n80: a\nz: 2\n",
		},
		"items, by name": {
			before: "c:\n- name: a # A\n  image: x\n# B\n- name: b\n  image: v\n", output: "c:\n  - name: new\n  - {name: a, image: x}\n  - {name: b, image: z}",
			want: "c:\n- name: new\n- name: a # A\n  image: x\n# B\n- name: b\n  image: z\n",
		},
		"items with no name": {
			before: "r:\n- verb: get # reads\n- verb: put # writes\n", output: "r: [{verb: put}]", want: "r:\n- verb: put # writes\n",
		},
		"a string that looks like true": {before: "a: \"off\"\n", output: "a: on", want: "a: \"on\"\n"},
		"kio's own annotation": {
			before: "  annotations: {internal.config.kubernetes.io/seqindent: wide}\na: 1\n",
			output: "  annotations: {internal.config.kubernetes.io/seqindent: wide}\na: 2", want: "a: 2\n",
		},
		"dashes that are no marker": {before: "a: \"x\n-----END\"\n", output: "a: x -----END\nb: 1", want: "a: \"x -----END\"\nb: 1\n"},
		"indented items":            {before: "c:\n  - a: 1\n    b: 2\n", output: "c: [{b: 2, a: 9}]", want: "c:\n  - a: 9\n    b: 2\n"},
		"reordered items":           {before: "c:\n- a # A\n- b # B\n", output: "c: [b, a]", want: "c:\n- b # B\n- a # A\n"},
		"a script":                  {before: "run: |\n  a\n\n  # b\n# c\nd: 1\n", output: "run: \"a\\n\\n# b\\n\"\nd: 2", want: "run: |\n  a\n\n  # b\n# c\nd: 2\n"},
		"a flow mapping":            {before: "l: {app: x} # c\n", output: "l:\n  app: x\n  k: v", want: "l: {app: x, k: v} # c\n"},
		"an empty mapping":          {before: "l: {}\nm:\n", output: "l:\n  k: v\nm:\n  k: v", want: "l:\n  k: v\nm:\n  k: v\n"},
		"another shape":             {before: "a: 1 # A\nb: # B\n- 1\nc: 1 # C\n", output: "a:\n  k: v\nb: 1\nc: 1", want: "a: # A\n  k: v\nb: 1 # B\nc: 1 # C\n"},
		"anchors that still hold": {
			before: "a: &a\n  k: v\nb: &b\n  <<: *a\n  l: 1\nc:\n  <<: [*b, {k: w}]\n", output: "a: {k: v}\nb: {k: v, l: 1}\nc: {k: v, l: 1}",
			want: "a: &a\n  k: v\nb: &b\n  <<: *a\n  l: 1\nc:\n  <<: [*b, {k: w}]\n",
		},
		"an anchor that changes alone": {
			before: "labels: &l\n  app: x\nselector: *l # S\n", output: "labels:\n  app: x\n  k: v\nselector:\n  app: x",
			want: "labels:\n  app: x\n  k: v\nselector: # S\n  app: x\n",
		},
		"comments at aliases": {
			before: "a: &a {k: v} # A\nb: *a # B\nc:\n  # C\n  <<: *a # M\n  d: 1\ne:\n- *a # E\n", output: "a: {k: v}\nb: {k: v}\nc: {k: v, d: 2}\ne: [{k: v}]",
			want: "a: {k: v} # A\nb: {k: v} # B\nc:\n  # C\n  # M\n  k: v\n  d: 2\ne:\n- {k: v} # E\n",
		},
		"a merge that overrides a key, as in kubectl": {
			before: "a: {k: 1, <<: {k: 2}}\nb: 1\n", output: "a: {k: 2}\nb: 2", want: "a: {k: 2}\nb: 2\n",
		},
		"comments in an anchor": {
			before: "a: &a\n  k: v # K\nb: *a\nc: 1\n", output: "a: {k: v}\nb: {k: v}\nc: 2", want: "a:\n  k: v # K\nb:\n  k: v\nc: 2\n",
		},
		"comments in empty annotations": {
			before: "  annotations:\n    # k: v\na: 1\n", output: "a: 2", want: "  # k: v\na: 2\n",
		},
		"comments at empty annotations": {
			before: "  # A\n  annotations: {} # B\n  # C\n  uid: x\n", output: "  uid: z", want: "  # A\n  # B\n  # C\n  uid: z\n",
		},
		"a value that ends in a blank line": {
			before: "a: 1\nb: |+\n  x\n\n# end\n", output: "a: 2\nb: \"x\\n\\n\"", want: "a: 2\nb: \"x\\n\\n\"\n\n# end\n",
		},
		"an alias in the output": {before: "a: [1] # A\nb: [2]\n", output: "a: &x [3]\nb: *x", want: "a: [3] # A\nb: [3]\n"},
		"a new comment":          {before: "a: 1\nb: 2\n", output: "a: 1\nb: 2 # kpt-set: ${b}", want: "a: 1\nb: 2 # kpt-set: ${b}\n"},
		"a repeated comment": {
			before: "a: 1 # kpt-set: ${n}\nb: 1\n", output: "a: 1 # kpt-set: ${n}\nb: 1 # kpt-set: ${n}",
			want: "a: 1 # kpt-set: ${n}\nb: 1 # kpt-set: ${n}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			head := "--- # one\n# two\n\n# three\n" + configMap("a")
			root := newRoot(t, files{"a.yaml": head + c.before})
			evaluate(t, root, returning(c.output))
			mustHold(t, root, files{"a.yaml": head + c.want})
		})
	}
}

// PyYAML writes this when a function gives its config's mapping to an item.
func TestItemsMayHaveAliasesToTheConfig(t *testing.T) {
	root := newRoot(t, files{"a.yaml": configMap("a")})
	evaluate(t, root, func(string) string {
		return "functionConfig: {b: &b {k: v}, data: &id001 {<<: *b}}\n" + returning("data: *id001")("")
	})
	mustHold(t, root, files{"a.yaml": configMap("a") + "data: {k: v}\n"})
}

func TestAnyDataIsPassedAndWrittenFaithfully(t *testing.T) {
	scalar := rapid.SampledFrom([]any{nil, 1, true, "1", "", "x", "- x", "# x", "a\nb\n", "a\n\n", "\na", "  a\n# b", "\ta\n", "a\u2028b", "é: é"})
	var value *rapid.Generator[any]
	nested := rapid.Deferred(func() *rapid.Generator[any] { return value })
	mapping := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "name", "é"}), nested, 0, 3)
	value = rapid.OneOf(scalar, scalar, mapping.AsAny(), rapid.SliceOfN(nested, 0, 3).AsAny())
	root := newRoot(t, nil)
	rapid.Check(t, func(r *rapid.T) {
		check := func(err error) {
			if err != nil {
				r.Fatal(err)
			}
		}
		var states [2]map[string]any
		for i := range states {
			states[i] = map[string]any{"apiVersion": "v1", "kind": "A", "metadata": map[string]any{"name": "a"}, "top": mapping.Draw(r, "data")}
		}
		text, err := yaml.Marshal(states[0])
		var read map[string]any
		if err != nil || yaml.Unmarshal(text, &read) != nil || !cmp.Equal(states[0], read) {
			r.Skip("the library cannot read its own output") // rapid draws another input.
		}
		check(root.WriteFile("a.yaml", slices.Concat([]byte("# head\n"), text), 0o644))
		folder, err := Read(root, nil)
		check(err)
		input, err := folder.Input(nil)
		check(err)
		var given struct{ Items []map[string]any }
		check(yaml.Unmarshal(input, &given))
		if diff := cmp.Diff(states[0]["top"], given.Items[0]["top"]); diff != "" {
			r.Fatalf("the input (-want +got):\n%s", diff)
		}

		output, err := json.Marshal(map[string]any{"kind": "ResourceList", "items": []any{states[1]}})
		check(err)
		list, err := resourcelist.Parse(output)
		check(err)
		changes, err := folder.Plan(&list.Items)
		check(err)
		for _, change := range changes {
			text = []byte(change.content)
		}
		clear(read)
		check(yaml.Unmarshal(text, &read))
		if diff := cmp.Diff(states[1], read); diff != "" {
			r.Fatalf("the file (-want +got):\n%s", diff)
		}
	})
}
