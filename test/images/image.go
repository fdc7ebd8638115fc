package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// nonRootUser is numeric because the kubelet cannot check runAsNonRoot against a name.
	nonRootUser = "65532:65532"
	defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// A compiler returns a program's static Linux executable.
type compiler func(program, arch string) ([]byte, error)

func compile(program, arch string) ([]byte, error) {
	source, ok := packages[program]
	if !ok {
		return nil, fmt.Errorf("unknown program; choose from %q", slices.Sorted(maps.Keys(packages)))
	}
	// A lasting path lets Go skip the link when nothing changed.
	output := filepath.Join(".dev", "build", arch, program)
	// gRPC's tracing links in html/template, which costs each fetcher 2 MiB of memory.
	build := exec.Command("go", "build", "-tags=grpcnotrace", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}

func programIndex(program, version string, architectures []string, compile compiler) (v1.ImageIndex, error) {
	index := mutate.Annotations(empty.Index, map[string]string{"org.opencontainers.image.version": version}).(v1.ImageIndex)
	for _, arch := range architectures {
		image, err := programImage(program, arch, compile)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index, nil
}

// programImage returns an image that runs program. It records no time, so it is reproducible.
func programImage(program, arch string, compile compiler) (v1.Image, error) {
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	for _, name := range append([]string{program}, companions[program]...) {
		executable, err := compile(name, arch)
		if err != nil {
			return nil, fmt.Errorf("compile %s for %s: %w", name, arch, err)
		}
		if err := w.WriteHeader(&tar.Header{Name: cmp.Or(places[name], name), Mode: 0o555, Size: int64(len(executable))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(executable); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(links[program])) {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: links[program][name], Mode: 0o777}); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	return newImage(open, arch, v1.Config{Entrypoint: []string{"/" + program}, User: nonRootUser})
}

func tarballAt(path string) tarball.Opener {
	return func() (io.ReadCloser, error) { return os.Open(path) }
}

func newImage(files tarball.Opener, arch string, config v1.Config) (v1.Image, error) {
	layer, err := tarball.LayerFromOpener(files, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, fmt.Errorf("make layer: %w", err)
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, fmt.Errorf("configure image: %w", err)
	}
	return mutate.AppendLayers(base, layer)
}
