package operate

import (
	"strings"
	"testing"

	"simmer.dev/simmer/cmd/simmer/internal/check"
)

func TestReportForPeople(t *testing.T) {
	var got strings.Builder
	printReport(&got, check.Report{Checks: []check.Result{
		{Name: "a", Claim: "A holds"},
		{Name: "b", Claim: "B holds", Status: check.Skipped, Reason: "you may not"},
		{Name: "c", Claim: "C holds", Status: check.Skipped, Reason: "you may not"},
		{Name: "d", Claim: "D holds", Status: check.Failed, Findings: []check.Finding{{Namespace: "team", Object: "pod/p", Problem: "is\npassed  broken", Remedy: "Mend it."}}},
	}})
	const want = `passed   a: A holds
skipped  b: B holds
         you may not
skipped  c: C holds
         for the same reason
failed   d: D holds
         - pod/p in team: is passed broken
           Mend it.

1 passed, 2 skipped, 0 with warnings, 1 failed.
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
