package hooks

import (
	"strings"
	"testing"
)

func TestEnormousQuantityIsRefusedWhereverItWouldBeDecoded(t *testing.T) {
	const (
		refusal = "a quantity is too large"
		labels  = `metadata: {labels: {simmer.dev/environment: go, commit: "1e999999999"}}`
		volume  = `spec: {containers: [{name: a}], volumes: [{name: a, emptyDir: {sizeLimit: "1e-999999999"}}]}`
	)
	for name, tc := range map[string]struct {
		path, old, object string
		want              verdict
	}{
		"a pod":                 {"/mutate-pod", "", "{" + volume + "}", verdict{refusal: refusal}},
		"a Deployment":          {"/mutate-deployment", "", "{spec: {template: {" + volume + "}}}", verdict{refusal: refusal}},
		"an old object":         {"/enforce-policies", "{apiVersion: v1, kind: Pod, " + volume + "}", "{}", verdict{refusal: refusal}},
		"a Policy":              {"/validate-policy", "", resourceWith("Policy", `limits: {sourceSize: "`+strings.Repeat("9", 40)+`"}`), verdict{refusal: refusal}},
		"but not a label":       {"/mutate-pod", "", "{" + labels + ", spec: {containers: [{name: a}]}}", verdict{patch: "ROOTS"}},
		"nor an archive's text": {"/validate-function", "", resourceWith("Function", `environment: a, source: {archive: Ae123e+456E78901}`), verdict{}},
	} {
		t.Run(name, func(t *testing.T) { tc.want.check(t, review(t, nil, tc.path, tc.old, tc.object)) })
	}
}

func TestAnswerNamesOnlyTheFirstFaults(t *testing.T) {
	got := review(t, nil, "/validate-function", "", functionWith(code+"envFrom: ["+strings.Repeat("{}, ", 2*maxFaults)+"{}]"))
	if causes := len(got.Result.Details.Causes); causes != maxFaults {
		t.Errorf("got %d faults, want %d", causes, maxFaults)
	}
}
