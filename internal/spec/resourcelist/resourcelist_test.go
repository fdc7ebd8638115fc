package resourcelist

import (
	"strings"
	"testing"
)

func TestOnlyOneResourceListParses(t *testing.T) {
	for output, want := range map[string]string{
		"kind: ResourceList":                          "",
		"---\nkind: ResourceList\nitems:\n---\n":      "",
		`{"kind": "ResourceList", "items": [{}]}`:     "",
		"kind: ResourceList\nresults: [null]":         "",
		"# nothing\n":                                 "empty",
		"hello":                                       "cannot unmarshal",
		"kind: [":                                     "line 1",
		"kind: List":                                  `its kind is "List"`,
		"kind: ResourceList\nitems: 3":                "not a list",
		"kind: ResourceList\nresults: {name: old}":    "cannot unmarshal",
		"kind: ResourceList\n---\nkind: ResourceList": "more than one",
	} {
		if _, err := Parse([]byte(output)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", output, err, want)
		}
	}
}

func TestResultsAreWordedAsPorchWordsThem(t *testing.T) {
	list, err := Parse([]byte(`kind: ResourceList
results:
  - message: looked
  - message: too few
    severity: error
    resourceRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
    field: {path: spec.replicas, currentValue: 1}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := list.Results.String(), "[info]: looked\n\n[error] apps/v1/Deployment/shop spec.replicas: too few"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !list.Results.Failed() || list.Results[:1].Failed() {
		t.Error("only the severity error is a failure")
	}
}
