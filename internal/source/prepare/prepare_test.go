package prepare

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/origintest"
)

type files = origintest.Files

func TestOnlyDependenciesAtTheTopNeedABuild(t *testing.T) {
	const npm = `{"dependencies": {"a": "1"}}`
	for name, test := range map[string]struct {
		files files
		want  bool
	}{
		"code alone":               {files{"main.py": "a"}, false},
		"a requirement":            {files{"requirements.txt": "\ufeff# Ours\r\nflask\r\n"}, true},
		"only comments":            {files{"requirements.txt": "\ufeff# None\r\n\r\n"}, false},
		"only comments in UTF-16":  {files{"requirements.txt": "\xff\xfe#\x00\r\x00\n\x00"}, false},
		"only comments in Latin-1": {files{"requirements.txt": "# caf\xe9\n"}, false},
		"an author in Latin-1":     {files{"package.json": "\ufeff{\"author\": \"Ren\xe9\"}"}, false},
		"UTF-16 that is cut short": {files{"requirements.txt": "\xff\xfe#\x00\n\x00a"}, true},
		"a dependency":             {files{"package.json": "\ufeff" + npm}, true},
		"only devDependencies":     {files{"package.json": `{"type": "module", "devDependencies": {"a": "1"}}`}, false},
		"broken JSON":              {files{"package.json": "{"}, true},
		"below a later file":       {files{"a/package.json": npm, "index.js": ""}, false},
		"below an earlier file":    {files{"index.js": "", "z/package.json": npm}, false},
		"in one of two folders":    {files{"a/package.json": npm, "b/index.js": ""}, false},
		"after a folder":           {files{"a/b/c.py": "", "requirements.txt": "flask"}, true},
	} {
		wrapped := files{"__MACOSX/._shop": ""}
		for path, content := range test.files {
			wrapped["shop/"+path] = content
		}
		for form, source := range map[string]v1alpha1.Source{
			"files": {Files: test.files}, "zip": {Archive: origintest.Zip(t, test.files)},
			"wrapped zip": {Archive: origintest.Zip(t, wrapped)}, "wrapped tar.gz": {Archive: origintest.TarGzip(t, wrapped)},
		} {
			if got := Needed(&v1alpha1.FunctionSpec{Source: source}); got != test.want {
				t.Errorf("%s, as %s: Needed = %v", name, form, got)
			}
			if Needed(&v1alpha1.FunctionSpec{Source: source, Build: &v1alpha1.Build{Disabled: true, Command: []string{"make"}}}) {
				t.Errorf("%s, as %s: a disabled build is needed", name, form)
			}
		}
	}
}

func TestOtherSourcesNeedTheBuilder(t *testing.T) {
	for name, spec := range map[string]v1alpha1.FunctionSpec{
		"a command":         {Source: v1alpha1.Source{Files: files{"a": ""}}, Build: &v1alpha1.Build{Command: []string{"make"}}},
		"an unbuilt upload": {Source: v1alpha1.Source{Upload: &v1alpha1.UploadSource{}}, Build: &v1alpha1.Build{Disabled: true}},
		"a very long tar":   {Source: v1alpha1.Source{Archive: origintest.TarGzip(t, files{"a": strings.Repeat("a", maxInlinePeekBytes)})}},
	} {
		if !Needed(&spec) {
			t.Errorf("%s does not need the builder", name)
		}
	}
}

func TestPinFixesEachSourceThatMoves(t *testing.T) {
	type source = v1alpha1.Source
	status := &v1alpha1.SourceStatus{Resolved: "sha256:ab", Fetched: &v1alpha1.Blob{Digest: "sha256:cd", Size: 3, FileName: "a.py"}}
	for _, pair := range [][2]source{
		{{Git: &v1alpha1.GitSource{Ref: "main", Path: "api"}}, {Git: &v1alpha1.GitSource{Ref: "sha256:ab", Path: "api"}}},
		{{OCI: &v1alpha1.OCISource{Image: "shop:1@sha256:00"}}, {OCI: &v1alpha1.OCISource{Image: "shop:1@sha256:ab"}}},
		{{URL: &v1alpha1.URLSource{}}, {URL: &v1alpha1.URLSource{SHA256: "ab"}}},
		{{ConfigMap: &v1alpha1.ConfigMapSource{}}, {Upload: &v1alpha1.UploadSource{SHA256: "cd", Size: 3, FileName: "a.py"}}},
		{{Files: files{"a": ""}}, {Files: files{"a": ""}}},
	} {
		if diff := cmp.Diff(pair[1], Pin(&pair[0], status)) + cmp.Diff(pair[0], Pin(&pair[0], nil)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}
