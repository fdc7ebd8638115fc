package main

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer-source/internal/fetch"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/origintest"
)

type files = origintest.Files

var login = files{"username": origintest.User + "\n", "password": origintest.Password + "\r\n"}

// A run is what came of a step.
type run struct {
	*testing.T
	fetch.Result
	failure *prepare.Error
	log     string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fetched(t *testing.T, task prepare.Task, secrets ...files) run {
	task.Dir = t.TempDir()
	for _, secret := range secrets {
		task.Secrets = append(task.Secrets, origintest.Write(t, t.TempDir(), secret))
	}
	r := run{T: t}
	var log strings.Builder
	withoutStore := steps["fetch"]
	withoutStore.run = func(ctx context.Context, task *prepare.Task, log io.Writer) (_ prepare.Outcome, err error) {
		r.Result, err = fetch.Source(ctx, task, log)
		return prepare.Outcome{}, err
	}
	r.failure = withoutStore.perform(t.Context(), &task, &log).Failure
	r.log = log.String()
	return r
}

func (r run) content() string {
	r.Helper()
	if r.failure != nil {
		r.Fatalf("%s: %s", r.failure.Reason, r.failure.Message)
	}
	content, err := os.ReadFile(r.Path)
	must(r.T, err)
	return string(content)
}

// holds expects a zip. An executable's name ends in *, and a symlink's in @.
func (r run) holds(want files) {
	r.Helper()
	content := r.content()
	zr, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	must(r.T, err)
	got := files{}
	for _, f := range zr.File {
		opened, err := f.Open()
		must(r.T, err)
		text, err := io.ReadAll(opened)
		must(r.T, err)
		if !f.Mode().IsDir() {
			got[f.Name+map[os.FileMode]string{0o755: "*", 0o777: "@"}[f.Mode().Perm()]] = string(text)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("the zip differs (-want +got):\n%s", diff)
	}
}

func (r run) fails(reason api.Reason, text string) {
	r.Helper()
	if r.failure == nil || r.failure.Reason != reason || !strings.Contains(r.failure.Message, text) {
		r.Fatalf("got %#v, want %s with %q", r.failure, reason, text)
	}
	if shown := r.log + r.failure.Message; strings.Contains(shown, origintest.Password) {
		r.Errorf("the password shows in:\n%s", shown)
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func fromURL(url, sum string) prepare.Task {
	return prepare.Task{Source: &v1alpha1.Source{URL: &v1alpha1.URLSource{URL: url, SHA256: sum}}}
}

func fromGit(url, ref, path string) prepare.Task {
	return prepare.Task{Source: &v1alpha1.Source{Git: &v1alpha1.GitSource{URL: url, Ref: ref, Path: path}}}
}

func TestDownloadIsKeptByteForByte(t *testing.T) {
	packed := origintest.TarGzip(t, files{"main.py": "code"})
	sum := fmt.Sprintf("%x", sha256.Sum256(packed))
	mux := http.NewServeMux()
	mux.HandleFunc("/shop.tgz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Write(packed)
	})
	mux.HandleFunc("/raw/hello.py", func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("code")) })
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("\n<!DOCTYPE html>")) })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") })
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "2000000000") })
	server := serve(t, origintest.Guard(mux))

	if got := fetched(t, fromURL(server+"/shop.tgz", strings.ToUpper(sum)), login); got.content() != string(packed) || got.Resolved != "sha256:"+sum || got.FileName != "" {
		t.Errorf("an archive came as %+v", got.Result)
	}
	if got := fetched(t, fromURL(server+"/raw/hello.py?v=1", ""), login); got.content() != "code" || got.FileName != "hello.py" {
		t.Errorf("a file came as %+v", got.Result)
	}
	fetched(t, fromURL(server+"/shop.tgz", strings.Repeat("0", 64)), login).fails(api.ReasonChecksumMismatch, sum)
	fetched(t, fromURL(server+"/missing", ""), login).fails(api.ReasonSourceNotFound, "404")
	fetched(t, fromURL(server+"/shop.tgz", "")).fails(api.ReasonFetchFailed, "secretName")
	fetched(t, fromURL(server+"/shop.tgz", ""), files{"passwd": origintest.Password}).fails(api.ReasonFetchFailed, "none of the keys")
	fetched(t, fromURL(server+"/page", ""), login).fails(api.ReasonFetchFailed, "web page")
	fetched(t, fromURL(server+"/cut", ""), login).fails(api.ReasonFetchFailed, "unexpected EOF")
	fetched(t, fromURL(server+"/huge", ""), login).fails(api.ReasonInvalidSource, "1024 MiB")
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	var visits atomic.Int32
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		if got := r.Header.Get("Authorization") + r.Referer(); got != "" {
			t.Errorf("another server was told %q", got)
		}
		http.NotFound(w, r)
	}))
	server := serve(t, origintest.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere+r.URL.RequestURI(), http.StatusFound)
	})))
	fetched(t, fromURL(server+"/shop.zip?signature=1", ""), login).fails(api.ReasonSourceNotFound, "404")
	fetched(t, fromGit(server+"/shop", "", ""), login).fails(api.ReasonSourceNotFound, "no repository")
	if got := visits.Load(); got != 2 {
		t.Errorf("%d redirects were followed, want 2", got)
	}
}

func TestPrivateAuthorityAndBearerToken(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			http.Redirect(w, r, "http://"+r.Host, http.StatusFound)
		}
		w.Write([]byte(r.Header.Get("Authorization")))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	secret := files{"token": origintest.Password, "ca.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	if got := fetched(t, fromURL(server.URL, ""), secret).content(); got != "Bearer "+origintest.Password {
		t.Errorf("the server was told %q", got)
	}
	fetched(t, fromURL(server.URL, "")).fails(api.ReasonFetchFailed, "unknown authority")
	fetched(t, fromURL(server.URL+"/down", ""), secret).fails(api.ReasonFetchFailed, "plain http")
}

func TestGitRefsOfEveryKind(t *testing.T) {
	repository := origintest.NewRepository(t)
	url := serve(t, repository.Handler()) + origintest.RepositoryPath
	fetched(t, fromGit(url, "", ""), login).fails(api.ReasonSourceNotFound, "empty")
	buried := repository.Commit(files{"v": "buried"})
	tagged := repository.Commit(files{"v": "tagged"})
	repository.Git("tag", "light")
	repository.Git("tag", "--annotate", "--message=1", "v1")
	repository.Git("branch", "release/1")
	tip := repository.Commit(files{"v": "tip"})
	content := map[string]string{buried: "buried", tagged: "tagged", tip: "tip"}
	for ref, want := range map[string]string{
		"": tip, "main": tip, "refs/heads/main": tip, "release/1": tagged, "light": tagged, "v1": tagged,
		tip: tip, tagged: tagged, strings.ToUpper(buried): buried,
	} {
		got := fetched(t, fromGit(url, ref, ""), login)
		got.holds(files{"v": content[want]})
		if got.Resolved != want {
			t.Errorf("ref %q resolved to %s, want %s", ref, got.Resolved, want)
		}
	}
	poll := fromGit(url, "main", "")
	poll.Known = tip
	if got := fetched(t, poll, login); got.Result != (fetch.Result{Resolved: tip}) {
		t.Errorf("a poll with no news gave %+v, %v", got.Result, got.failure)
	}
	fetched(t, fromGit(url, "nope", ""), login).fails(api.ReasonSourceNotFound, `no branch or tag "nope"`)
	fetched(t, fromGit(url, strings.Repeat("1", 40), ""), login).fails(api.ReasonSourceNotFound, "no commit")
	fetched(t, fromGit(url, "", ""), files{"token": origintest.Password}).fails(api.ReasonFetchFailed, "refused the credentials")
	fetched(t, fromGit(repository.Dir, "", "")).fails(api.ReasonInvalidSource, "https, http or ssh")
}

func TestGitFolderDependsOnItsContentAlone(t *testing.T) {
	repository := origintest.NewRepository(t)
	url := serve(t, repository.Handler()) + origintest.RepositoryPath
	origintest.Write(t, repository.Dir, files{"api/pkg/run": "#!/bin/sh"})
	must(t, os.Chmod(filepath.Join(repository.Dir, "api/pkg/run"), 0o755))
	must(t, os.Symlink("run", filepath.Join(repository.Dir, "api/pkg/link")))
	must(t, os.Symlink("../elsewhere", filepath.Join(repository.Dir, "out")))
	repository.Commit(files{"README.md": "one"})
	first := fetched(t, fromGit(url, "", "./api/"), login)
	first.holds(files{"pkg/run*": "#!/bin/sh", "pkg/link@": "run"})
	repository.Commit(files{"README.md": "two"})
	if second := fetched(t, fromGit(url, "", "api"), login); second.content() != first.content() {
		t.Error("a commit outside the folder changed its bytes")
	}
	fetched(t, fromGit(url, "", "README.md"), login).fails(api.ReasonSourceNotFound, "README.md")
	fetched(t, fromGit(url, "", ""), login).fails(api.ReasonInvalidSource, `symlink "out"`)
}

func TestImagesAndArtifacts(t *testing.T) {
	host := strings.TrimPrefix(serve(t, origintest.Guard(registry.New(registry.Logger(log.New(io.Discard, "", 0))))), "http://")
	right := files{".dockerconfigjson": origintest.DockerConfig("http://"+host+"/v1/", origintest.Password)}
	from := func(tag, path string) prepare.Task {
		return prepare.Task{Source: &v1alpha1.Source{OCI: &v1alpha1.OCISource{Image: host + "/shop:" + tag, Path: path, Insecure: true}}}
	}
	artifact := func(titled files) v1.Image {
		image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.oci.empty.v1+json")
		for title, content := range titled {
			var err error
			image, err = mutate.Append(image, mutate.Addendum{
				Layer: static.NewLayer([]byte(content), types.OCIUncompressedLayer), Annotations: map[string]string{"org.opencontainers.image.title": title},
			})
			must(t, err)
		}
		return image
	}
	digest := origintest.Push(t, host+"/shop:image", origintest.Image(t,
		files{"app/main.py": "old", "app/gone.py": "", "application": "", "etc/motd": ""}, files{"./app/main.py": "new", "app/.wh.gone.py": ""}))
	origintest.Push(t, host+"/shop:files", artifact(files{"main.py": "main", "lib/util.py": "util"}))
	origintest.Push(t, host+"/shop:file", artifact(files{"hello.py": "hello"}))
	origintest.Push(t, host+"/shop:zip", artifact(files{"shop.zip": string(origintest.Zip(t, files{"api/main.py": "zipped"}))}))

	got := fetched(t, from("image", "/app"), files{".dockerconfigjson": origintest.DockerConfig(host, "outdated")}, right)
	got.holds(files{"main.py": "new"})
	if got.Resolved != digest {
		t.Errorf("the tag resolved to %s, want %s", got.Resolved, digest)
	}
	fetched(t, from("files@"+origintest.Push(t, host+"/shop:pinned", origintest.Image(t, files{"a": "a"})), ""), right).holds(files{"a": "a"})
	fetched(t, from("files", ""), right).holds(files{"main.py*": "main", "lib/util.py*": "util"})
	fetched(t, from("zip", "api"), right).holds(files{"main.py": "zipped"})
	if got := fetched(t, from("file", ""), right); got.content() != "hello" || got.FileName != "hello.py" {
		t.Errorf("an artifact of one file came as %+v", got.Result)
	}
	fetched(t, from("image", "srv"), right).fails(api.ReasonSourceNotFound, `"srv"`)
	fetched(t, from("nope", ""), right).fails(api.ReasonSourceNotFound, "no image")
	fetched(t, from("image", ""), files{".dockerconfigjson": origintest.DockerConfig("registry.example", origintest.Password)}).fails(api.ReasonFetchFailed, "pullSecrets")
	secure := from("image", "")
	secure.Source.OCI.Insecure = false
	fetched(t, secure, right).fails(api.ReasonFetchFailed, "set insecure")
}
