package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// packedAt is every member's time, so that the same source gives the same bytes. A zip can hold none earlier.
var packedAt = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

type member struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// writePackage packs a program and its licence, side by side.
func writePackage(path string, pack func(io.Writer, []member) error, program, licence string) error {
	executable, programErr := os.ReadFile(program)
	text, licenceErr := os.ReadFile(licence)
	if err := errors.Join(programErr, licenceErr); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	err = pack(out, []member{{filepath.Base(program), 0o755, executable}, {filepath.Base(licence), 0o644, text}})
	return errors.Join(err, out.Close())
}

func packTar(out io.Writer, members []member) error {
	compressed := gzip.NewWriter(out)
	w := tar.NewWriter(compressed)
	for _, m := range members {
		if err := w.WriteHeader(&tar.Header{Name: m.name, Mode: int64(m.mode), Size: int64(len(m.content)), ModTime: packedAt}); err != nil {
			return err
		}
		if _, err := w.Write(m.content); err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), compressed.Close())
}

func packZip(out io.Writer, members []member) error {
	w := zip.NewWriter(out)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: packedAt}
		header.SetMode(m.mode)
		file, err := w.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(m.content); err != nil {
			return err
		}
	}
	return w.Close()
}
