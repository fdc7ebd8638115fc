package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func compileTo(text string) compiler {
	return func(_, arch string) ([]byte, error) { return []byte(text + " for " + arch), nil }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPushPublishesANonRootImageForEachArchitecture(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	var out strings.Builder
	must(t, push(&out, server.Listener.Addr().String()+"/team", "simmer-server", "1.2.3", compileTo("code")))
	ref, err := name.ParseReference(strings.TrimSpace(out.String()))
	must(t, err)
	index, err := remote.Index(ref)
	must(t, err)
	must(t, validate.Index(index))

	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		file, err := image.ConfigFile()
		must(t, err)
		if diff := cmp.Diff(v1.Config{Entrypoint: []string{"/simmer-server"}, User: "65532:65532"}, file.Config); diff != "" {
			t.Errorf("%s config (-want +got):\n%s", arch, diff)
		}
		files := tar.NewReader(mutate.Extract(image))
		header, err := files.Next()
		must(t, err)
		content, err := io.ReadAll(files)
		must(t, err)
		if header.Name != "simmer-server" || header.Mode != 0o555 || string(content) != "code for "+arch {
			t.Errorf("%s image holds %s, mode %o, with %q", arch, header.Name, header.Mode, content)
		}
	}
}

func TestFetchersImageHoldsItsCompanions(t *testing.T) {
	image, err := programImage("simmer-fetcher", "amd64", func(program, _ string) ([]byte, error) { return []byte(program), nil })
	must(t, err)
	file, err := image.ConfigFile()
	must(t, err)
	got := file.Config.Entrypoint
	files := tar.NewReader(mutate.Extract(image))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		content, err := io.ReadAll(files)
		must(t, err)
		got = append(got, header.Name+" holds "+string(content))
	}
	want := []string{"/simmer-fetcher", "simmer-fetcher holds simmer-fetcher", "simmer-source holds simmer-source", "simmer-supervisor holds simmer-supervisor"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the entry point and the files (-want +got):\n%s", diff)
	}
}

func TestPushRefusesABadRegistryBeforeCompiling(t *testing.T) {
	err := push(io.Discard, "Not A Registry", "simmer-server", "1.2.3", func(string, string) ([]byte, error) {
		t.Fatal("compiled")
		return nil, nil
	})
	if err == nil || !strings.Contains(err.Error(), "want a registry such as") {
		t.Errorf("got %v, want an error with an example", err)
	}
}

func TestSavedTagChangesOnlyWithTheContent(t *testing.T) {
	ref := func(code string) string {
		var out strings.Builder
		must(t, save(&out, t.TempDir(), "pause", compileTo(code)))
		return out.String()
	}
	first, again, changed := ref("one"), ref("one"), ref("two")
	if first != again || first == changed {
		t.Errorf("got %q, then %q for the same code and %q for other code", first, again, changed)
	}
}

func TestServersImageHasThePathsThatPorchNames(t *testing.T) {
	image, err := programImage("simmer-server", "amd64", func(program, _ string) ([]byte, error) { return []byte(program), nil })
	must(t, err)
	root := fstest.MapFS{}
	files := tar.NewReader(mutate.Extract(image))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		content, err := io.ReadAll(files)
		must(t, err)
		root[header.Name] = &fstest.MapFile{Data: append(content, header.Linkname...), Mode: header.FileInfo().Mode()}
	}
	for path, want := range map[string]string{
		"server": "simmer-server", "home/nonroot/server": "simmer-server", "bin/cp": "simmer-wrapper",
		"grpc-health-probe": "simmer-wrapper", "home/nonroot/grpc-health-probe": "simmer-wrapper",
		"wrapper-server/grpc-health-probe": "simmer-wrapper", "home/nonroot/wrapper-server/wrapper-server": "simmer-wrapper",
	} {
		if got, err := root.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("/%s is %q (%v), want %s", path, got, err, want)
		}
	}
}

func TestArchiveHoldsWhatPushPublishes(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	var pushed strings.Builder
	must(t, push(&pushed, server.Listener.Addr().String(), "simmer-server", "1.2.3", compileTo("code")))

	dir := t.TempDir()
	must(t, archive(dir, "registry.example/team/", "simmer-server", "1.2.3", []string{"amd64", "arm64"}, compileTo("code")))
	if output, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-xf", filepath.Join(dir, "simmer-server_1.2.3.oci.tar")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	index, err := layout.ImageIndexFromPath(dir)
	must(t, err)
	must(t, validate.Index(index))
	top, err := index.IndexManifest()
	must(t, err)
	if len(top.Manifests) != 1 || !strings.Contains(pushed.String(), "@"+top.Manifests[0].Digest.String()) ||
		top.Manifests[0].Annotations["io.containerd.image.name"] != "registry.example/team/simmer-server:1.2.3" {
		t.Errorf("the archive holds %+v, and push published %s", top.Manifests, &pushed)
	}
}

func TestPushNeverMovesATag(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	pushOf := func(code string) error {
		return push(io.Discard, server.Listener.Addr().String(), "simmer-server", "1.2.3", compileTo(code))
	}
	must(t, pushOf("one"))
	if err := pushOf("two"); err == nil || !strings.Contains(err.Error(), "a tag of its own") {
		t.Errorf("got %v for other code, want a refusal", err)
	}
	must(t, pushOf("one"))
}
