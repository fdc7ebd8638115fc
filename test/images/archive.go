package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// archive writes the index that push would publish as a tar of an OCI layout.
func archive(dir, registry, program, tag string, architectures []string, compile compiler) error {
	ref, err := reference(registry, program, tag)
	if err != nil {
		return err
	}
	index, err := programIndex(program, tag, architectures, compile)
	if err != nil {
		return err
	}
	staging, err := os.MkdirTemp("", "layout")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	images, err := layout.Write(staging, empty.Index)
	if err == nil {
		// Copying tools read the first name, and containerd the second.
		err = images.AppendIndex(index, layout.WithAnnotations(map[string]string{
			"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": ref.String(),
		}))
	}
	if err != nil {
		return fmt.Errorf("lay out %s: %w", ref, err)
	}
	return writeTar(filepath.Join(dir, program+"_"+tag+".oci.tar"), os.DirFS(staging))
}

// writeTar records no time or owner, unlike tar's own AddFS.
func writeTar(path string, files fs.FS) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	w := tar.NewWriter(out)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	})
	return errors.Join(err, w.Close(), out.Close())
}
