package functionspec

import (
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
)

type spec = v1alpha1.FunctionSpec

func check(change func(*spec)) []string {
	s := spec{
		Environment: "Python_3.13",
		Source:      v1alpha1.Source{Files: map[string]string{"lib/main.py": ""}},
		Scaling:     v1alpha1.Scaling{MaxInstances: 32},
	}
	change(&s)
	var messages []string
	for _, err := range Validate(&s) {
		messages = append(messages, err.Error())
	}
	return messages
}

func file(name string) func(*spec) {
	return func(s *spec) { s.Source.Files[name] = "" }
}

func sized(bytes int) func(*spec) {
	return func(s *spec) { s.Source.Files["data"] = strings.Repeat("x", bytes) }
}

func TestOrdinaryFunctionsAreAccepted(t *testing.T) {
	for name, change := range map[string]func(*spec){
		"dot file":         file(".env"),
		"dots in a name":   file("a..b/..c"),
		"spaces, accents":  file("mes données/été.txt"),
		"shared prefix":    file("lib/main.py.orig"),
		"at the limit":     sized(v1alpha1.MaxInlineSourceBytes),
		"archive":          func(s *spec) { s.Source = v1alpha1.Source{Archive: []byte("PK")} },
		"a command alone":  func(s *spec) { s.Source, s.Command = v1alpha1.Source{}, []string{"puma"} },
		"a Lambda runtime": func(s *spec) { s.Command, s.Interface, s.Handler = []string{"/bootstrap"}, "lambda", "app.run" },
		"fixed size":       func(s *spec) { s.Scaling.MinInstances = 32 },
		"single use":       func(s *spec) { s.Scaling.SingleUse = true },
		"single use, of 1": func(s *spec) { s.Scaling.SingleUse, s.Scaling.Concurrency = true, new(int32(1)) },
		"longest timeout":  func(s *spec) { s.Timeout = &metav1.Duration{Duration: 24 * time.Hour} },
	} {
		if got := check(change); len(got) > 0 {
			t.Errorf("%s: refused with %q", name, got)
		}
	}
}

func TestFaultsAreRefusedByFieldWithARemedy(t *testing.T) {
	const files, relative = "spec.source.files", "must be a relative path"
	for name, tc := range map[string]struct {
		change        func(*spec)
		field, remedy string
	}{
		"image as environment": {func(s *spec) { s.Environment = "python:3.13" }, "spec.environment", "simmer.dev/environment"},
		"no source":            {func(s *spec) { s.Source.Files = map[string]string{} }, "spec.source", "set one of"},
		"a line as command":    {func(s *spec) { s.Command = []string{"bundle exec puma"} }, "spec.command[0]", "an item of its own"},
		"command and handler":  {func(s *spec) { s.Command, s.Handler = []string{"puma"}, "main" }, "spec.handler", "remove the one or the other"},
		"command as WSGI":      {func(s *spec) { s.Command, s.Interface = []string{"puma"}, "wsgi" }, "spec.interface", "use server"},
		"build of nothing": {func(s *spec) {
			s.Source, s.Command, s.Build = v1alpha1.Source{}, []string{"puma"}, &v1alpha1.Build{Image: "ruby"}
		}, "spec.build", "set spec.source"},
		"two sources":     {func(s *spec) { s.Source.Archive = []byte("PK") }, "spec.source.archive", "only one"},
		"large files":     {sized(v1alpha1.MaxInlineSourceBytes + 1), files, "is 513 KiB, and the limit is 512 KiB; zip"},
		"large archive":   {func(s *spec) { s.Source = v1alpha1.Source{Archive: make([]byte, 1<<20)} }, "spec.source.archive", "pool's image"},
		"absolute":        {file("/etc/passwd"), files, relative},
		"drive":           {file("C:/main.py"), files, relative},
		"escaping":        {file("a/../../b"), files, relative},
		"second spelling": {file("./lib/main.py"), files, relative},
		"folder":          {file("static/"), files, relative},
		"dot":             {file("."), files, relative},
		"empty":           {file(""), files, relative},
		"backslash":       {file(`lib\util.py`), files, "separate folders with /"},
		"NUL":             {file("a\x00"), files, "control characters"},
		"long":            {file(strings.Repeat("a", 100_000)), files, "shorten it"},
		"file and folder": {file("lib"), files, `"lib" is a file`},
		"zero timeout":    {func(s *spec) { s.Timeout = &metav1.Duration{} }, "spec.timeout", "from 1ms to 24h"},
		"long load":       {func(s *spec) { s.LoadTimeout = &metav1.Duration{Duration: 2 * time.Hour} }, "spec.loadTimeout", "to 1h"},
		"zero idle":       {func(s *spec) { s.Scaling.IdleTimeout = &metav1.Duration{} }, "spec.scaling.idleTimeout", "to 720h"},
		"min above max":   {func(s *spec) { s.Scaling.MinInstances = 33 }, "spec.scaling.minInstances", "which is 32"},
		"shared single use": {
			func(s *spec) { s.Scaling.SingleUse, s.Scaling.Concurrency = true, new(int32(2)) }, "spec.scaling.concurrency", "leave concurrency out",
		},
	} {
		got := check(tc.change)
		if len(got) != 1 || !strings.HasPrefix(got[0], tc.field+": ") || !strings.Contains(got[0], tc.remedy) || len(got[0]) > 400 {
			t.Errorf("%s: got %.500q, want one short error for %s with %q", name, got, tc.field, tc.remedy)
		}
	}
}

func TestManyBadPathsGiveAShortAnswer(t *testing.T) {
	got := check(func(s *spec) {
		for i := range 1000 {
			file("/" + strconv.Itoa(i))(s)
		}
	})
	if len(got) != maxFileErrors {
		t.Errorf("got %d errors, want %d", len(got), maxFileErrors)
	}
}
