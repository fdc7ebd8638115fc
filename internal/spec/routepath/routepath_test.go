package routepath

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestBadPathsAreRefusedWithTheCause(t *testing.T) {
	for path, want := range map[string]string{
		"hello":        `start with "/"`,
		"/a//b":        `"//"`,
		"/a/../b":      `".."`,
		"/a?b":         "query",
		"/a/*":         "use prefix",
		"/a%20b":       "not its escape",
		"/a\n":         "control characters",
		"/{id":         `no "}"`,
		"/id}":         `no "{"`,
		"/{}":          "parameter name",
		"/{a b}":       "parameter name",
		"/{id}/{ID}":   "twice",
		"/{id:}":       "write {id}",
		"/{id:a)|(b}":  "bad regular expression",
		`/{id:\Qopen}`: "bad regular expression",
		// The first would swallow the second's group.
		`/{a:\Qx}{b:\Qy\E}`: `end each \Q`,
	} {
		if _, err := parse(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parse(%q) = %v, want an error with %q", path, err, want)
		}
	}
}

func TestSegmentsCaptureTheirParameters(t *testing.T) {
	for _, test := range []struct {
		path, text string
		want       []string // nil for no match
	}{
		{"/a.b", "a.b", []string{}},
		{"/a.b", "axb", nil},
		{"/{id}", "x", []string{"x"}},
		{"/{id}", "", nil},
		{"/{id:[0-9]{2}}", "12", []string{"12"}},
		{"/{id:[0-9]{2}}", "12\n", nil},
		{"/{id:a|b}", "ab", nil},
		{"/{id:[^/]*}", "", []string{""}},
		{`/{id:\}}`, "}", []string{"}"}},
		{"/v{major:(0|[1-9])+}.{minor}", "v12.3", []string{"12", "3"}},
		{"/{name}.txt", "a-txt", nil},
	} {
		pattern, err := parse(test.path)
		if err != nil {
			t.Fatalf("parse(%q): %v", test.path, err)
		}
		got, ok := pattern.Segments[0].Capture([]string{}, test.text)
		if !ok {
			got = nil
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s on %q (-want +got):\n%s", test.path, test.text, diff)
		}
	}
}

func TestCompileNamesEveryBadField(t *testing.T) {
	for _, test := range []struct {
		spec v1alpha1.RouteSpec
		want []string
	}{
		{v1alpha1.RouteSpec{Function: "f", Prefix: "/", KeepPrefix: true, Host: "API.example.com", Methods: []string{"M-SEARCH"}}, nil},
		{v1alpha1.RouteSpec{Function: "f"}, []string{"spec.path"}},
		{v1alpha1.RouteSpec{Function: "f", Path: "/a", Prefix: "/b"}, []string{"spec.prefix"}},
		{v1alpha1.RouteSpec{Function: "f", Prefix: "b"}, []string{"spec.prefix"}},
		{
			v1alpha1.RouteSpec{Function: "other/f", Path: "a", KeepPrefix: true, Host: "a:80", Methods: []string{"GET", "post"}},
			[]string{"spec.path", "spec.keepPrefix", "spec.host", "spec.methods[1]", "spec.function"},
		},
	} {
		var got []string
		_, errs := Compile(&test.spec)
		for _, err := range errs {
			got = append(got, err.Field)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", test.spec, diff)
		}
	}
}
