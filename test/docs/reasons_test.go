package docs

import (
	"go/constant"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"simmer.dev/simmer/internal/testutil/manualtest"
)

// explainedReasons returns the codes that have a row, and fails for a row that says too little.
func explainedReasons(t *testing.T) sets.Set[string] {
	t.Helper()
	reasons := sets.New[string]()
	for line := range strings.Lines(manualtest.ReadFile(t, "docs/reasons.md")) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		if len(cells) != 4 || strings.TrimSpace(cells[2]) == "" || strings.TrimSpace(cells[3]) == "" {
			t.Errorf("this row lacks a meaning or a remedy: %s", line)
		}
		for code := range strings.SplitSeq(cells[0], ",") {
			reasons.Insert(strings.Trim(code, " `"))
		}
	}
	return reasons
}

func TestEveryReasonIsExplained(t *testing.T) {
	explained, count := explainedReasons(t), 0
	for _, found := range constants(t, "api") {
		if found.Type().String() != "api.Reason" {
			continue
		}
		count++
		if reason := constant.StringVal(found.Val()); !explained.Has(reason) {
			t.Errorf("docs/reasons.md lacks %s", reason)
		}
	}
	if count == 0 {
		t.Error("found no reason in api")
	}
}

func TestEveryExplainedReasonExists(t *testing.T) {
	var code strings.Builder
	for _, name := range manualtest.Files(t, ".") {
		if isProductCode(name) {
			code.WriteString(manualtest.ReadFile(t, name))
		}
	}
	for reason := range explainedReasons(t) {
		if !strings.Contains(code.String(), strconv.Quote(reason)) {
			t.Errorf("docs/reasons.md explains %s, which nothing reports", reason)
		}
	}
}
