package functionspec

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
)

func TestSourcesAndBuilds(t *testing.T) {
	from := func(source v1alpha1.Source) func(*spec) { return func(s *spec) { s.Source = source } }
	url := func(url string) func(*spec) { return from(v1alpha1.Source{URL: &v1alpha1.URLSource{URL: url}}) }
	git := func(git v1alpha1.GitSource) func(*spec) { return from(v1alpha1.Source{Git: &git}) }
	oci := func(image string) func(*spec) {
		return from(v1alpha1.Source{OCI: &v1alpha1.OCISource{Image: image, Path: "/app/"}})
	}
	build := func(build v1alpha1.Build) func(*spec) { return func(s *spec) { s.Build = &build } }
	const repository = "https://git.example/shop"
	for i, test := range []struct {
		change func(*spec)
		// want is empty for what is accepted.
		want string
	}{
		{url("https://files.example/a@1.zip?signature=1"), ""},
		{git(v1alpha1.GitSource{URL: repository, Ref: "release/1.0", Path: "./api", PollInterval: &metav1.Duration{}}), ""},
		{git(v1alpha1.GitSource{URL: "git@git.example:team/shop.git", SecretName: "key"}), ""},
		{git(v1alpha1.GitSource{URL: "ssh://git@git.example:2222/shop", SecretName: "key"}), ""},
		{oci("registry.example:5000/team/shop:1@sha256:" + strings.Repeat("a", 64)), ""},
		{from(v1alpha1.Source{ConfigMap: &v1alpha1.ConfigMapSource{Name: "code"}}), ""},
		{build(v1alpha1.Build{Image: "builder", Command: []string{"sh", "-c", "make all"}}), ""},

		{func(s *spec) { s.Source.Git = &v1alpha1.GitSource{} }, "only one of files and git"},
		{url("https://me:hunter2@files.example/a.zip"), "no credentials"},
		{url("https://me:hunter2 @files.example/a.zip"), "starts with https://"},
		{url("file:///a.zip"), "starts with https://"},
		{git(v1alpha1.GitSource{URL: "https://hunter2@git.example/shop"}), "no credentials"},
		{git(v1alpha1.GitSource{URL: "ssh://git:hunter2@git.example/shop", SecretName: "key"}), "no credentials"},
		{git(v1alpha1.GitSource{URL: "git:hunter2@git.example:shop"}), "starts with https://"},
		{git(v1alpha1.GitSource{URL: "git@git.example:shop"}), "known_hosts"},
		{git(v1alpha1.GitSource{URL: "/srv/shop"}), "starts with https://"},
		{git(v1alpha1.GitSource{URL: repository, Ref: "main~1"}), "branch or tag"},
		{git(v1alpha1.GitSource{URL: repository, Path: "../a"}), "relative path"},
		{git(v1alpha1.GitSource{URL: repository, PollInterval: &metav1.Duration{Duration: time.Second}}), "at least 5s"},
		{oci("me:hunter2@registry.example/shop"), "no credentials"},
		{from(v1alpha1.Source{Upload: &v1alpha1.UploadSource{Size: 2 << 30}}), "1024 MiB"},
		{from(v1alpha1.Source{Upload: &v1alpha1.UploadSource{FileName: "../a"}}), "no folder"},
		{build(v1alpha1.Build{Command: []string{"make all"}}), "item of its own"},
		{build(v1alpha1.Build{Env: []v1alpha1.EnvVar{{Name: "SRC_PKG"}}}), "set by Simmer"},
		{build(v1alpha1.Build{Timeout: &metav1.Duration{}}), "from 1ms to 6h"},
		{build(v1alpha1.Build{Secrets: []v1alpha1.Mount{{Name: "a", MountPath: "x"}, {Name: "b", MountPath: "/secrets/x"}}}), "a folder for each"},
	} {
		got := strings.Join(check(test.change), "\n")
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("case %d: got %q, want %q", i, got, test.want)
		}
	}
}
