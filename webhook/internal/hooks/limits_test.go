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

func TestAnswerNamesOnlyTheFirstErrors(t *testing.T) {
	for path, test := range map[string]struct{ object, fault string }{
		"/validate-function": {functionWith(code + "envFrom: [" + strings.Repeat("{}, ", 2*maxErrors) + "]"), "set one of"},
		"/mutate-pod": {`{metadata: {labels: {simmer.dev/environment: go}}, spec: {containers: [{name: a, ports: [` +
			strings.Repeat("{containerPort: 7841}, ", 2*maxErrors) + "]}]}}", "Invalid value"},
	} {
		if got := strings.Count(review(t, nil, path, "", test.object).Result.Message, test.fault); got != maxErrors {
			t.Errorf("%s: got %d faults, want %d", path, got, maxErrors)
		}
	}
}

func TestTextBeyondTheAPIServersLimitIsNotParsed(t *testing.T) {
	list := strings.Repeat("a,", 130<<10) + "a"
	annotated := `{metadata: {annotations: {simmer.dev/drop-labels: "` + list + `"}}}`
	for path, test := range map[string]struct{ object, refusal string }{
		"/mutate-pod":        {annotated, "annotations size"},
		"/mutate-deployment": {"{spec: {template: " + annotated + "}}", "annotations size"},
		"/validate-trigger":  {resourceWith("Trigger", `watch: {labelSelector: "`+list+`"}`), "Too long"},
	} {
		t.Run(path, func(t *testing.T) { verdict{refusal: test.refusal}.check(t, review(t, nil, path, "", test.object)) })
	}
}
