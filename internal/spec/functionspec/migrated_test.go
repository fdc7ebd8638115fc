package functionspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/routepath"
)

func TestWhatMigrateWritesIsValid(t *testing.T) {
	goldens, err := filepath.Glob("../../../cmd/simmer/internal/migrate/testdata/*.golden")
	if err != nil || len(goldens) == 0 {
		t.Fatalf("found no golden files: %v", err)
	}
	for _, golden := range goldens {
		text, err := os.ReadFile(golden)
		if err != nil {
			t.Fatal(err)
		}
		checked := 0
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var errs field.ErrorList
			switch kind, _, _ := strings.Cut(document, "\n"); kind {
			case "kind: Function":
				var fn v1alpha1.Function
				err = yaml.UnmarshalStrict([]byte(document), &fn)
				errs = Validate(&fn.Spec)
			case "kind: Route":
				var route v1alpha1.Route
				err = yaml.UnmarshalStrict([]byte(document), &route)
				_, errs = routepath.Compile(&route.Spec)
			default:
				continue
			}
			checked++
			if err != nil || len(errs) > 0 {
				t.Errorf("%s: %v %v in\n%s", golden, err, errs, document)
			}
		}
		if checked == 0 {
			t.Errorf("%s has no Function or Route", golden)
		}
	}
}
