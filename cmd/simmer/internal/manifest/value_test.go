package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

// differenceFromKubectl reads fields both with Read and with the conversion that kubectl uses.
func differenceFromKubectl(fields string) string {
	text := "apiVersion: v1\nkind: A\n" + fields
	var want map[string]any
	if err := utilyaml.Unmarshal([]byte(text+"\n"), &want); err != nil {
		return "kubectl refuses it: " + err.Error()
	}
	objects, err := Read(strings.NewReader(text), "app.yaml")
	if err != nil {
		return err.Error()
	}
	return cmp.Diff(want, objects[0].Content)
}

func TestScalarsAndKeysMeanWhatTheyDoToKubectl(t *testing.T) {
	const words = `y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRue false
		0 -0 +1 007 0755 089 0o17 0x1F 0b11 -0b11 1_000 1.0 1.10 .5 1e3 1E-2 1:30 22:22 9007199254740993
		2026-01-31 2026-1-3 2026-01-31T10:00:00Z 1.2.3 500m = a#b http://a/b?c=d é`
	for word := range strings.FieldsSeq(words) {
		for _, form := range []string{"v: %s", "v: '%s'", `v: "%s"`, "v: !!str %s", "v:\n- %s", "v: |\n  %s", "v: >-\n  %s"} {
			if diff := differenceFromKubectl(fmt.Sprintf(form, word)); diff != "" {
				t.Errorf("%q (-kubectl +got):\n%s", fmt.Sprintf(form, word), diff)
			}
		}
		if diff := differenceFromKubectl(word + ": v"); diff != "" {
			t.Errorf("the key %s (-kubectl +got):\n%s", word, diff)
		}
	}
	for _, fields := range []string{
		"v:", "v: ~", "v: Null", "v: [{}, []]", "v: 18446744073709551615", "v: !!float 1", "v: !!binary aGk=", "v: !Ref a", "v: !Ref yes",
		"v: cat <<EOF", "'<<': v", "v: >\n  a\n  b\n\n   c", "v: \"a\n-----END\"", "v: 'a\n---END\n%YAML b'",
	} {
		if diff := differenceFromKubectl(fields); diff != "" {
			t.Errorf("%q (-kubectl +got):\n%s", fields, diff)
		}
	}
}

func TestMergesMeanWhatTheyDoToKubectl(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		lines := []string{"m0: &m0 {a: 0, b: 0}"}
		for i := 1; i < 4; i++ {
			earlier := rapid.Map(rapid.IntRange(0, i-1), func(n int) string { return fmt.Sprint("*m", n) })
			entries := []string{
				fmt.Sprint("a: ", i), fmt.Sprint("b: ", i), "c: " + earlier.Draw(r, "value"), "<<: " + earlier.Draw(r, "merged"),
				"<<: [" + strings.Join(rapid.SliceOfN(earlier, 0, 3).Draw(r, "list"), ", ") + "]", "<<: {b: inline}",
			}
			entries = rapid.Permutation(entries).Draw(r, "order")[:rapid.IntRange(0, len(entries)).Draw(r, "count")]
			lines = append(lines, fmt.Sprintf("m%d: &m%[1]d {%s}", i, strings.Join(entries, ", ")))
		}
		text := strings.Join(lines, "\n")
		if diff := differenceFromKubectl(text); diff != "" {
			r.Fatalf("%s\n(-kubectl +got):\n%s", text, diff)
		}
	})
}

func TestAliasesCannotMultiplyWithoutBound(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 [x]")
	for i := range 30 {
		fmt.Fprintf(&text, "\na%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	if _, err := Read(strings.NewReader(text.String()), "app.yaml"); err == nil || !strings.Contains(err.Error(), "line 6: the document's aliases stand for too much") {
		t.Errorf("got %v", err)
	}
}
