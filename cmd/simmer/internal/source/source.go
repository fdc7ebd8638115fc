// Package source turns a file, a folder or an archive into the source of a Function.
package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/archive"
	"simmer.dev/simmer/internal/source/blobs"
)

var errTooLarge = fmt.Errorf("the archive is over the limit of %d MiB; move large files into the environment's image", blobs.MaxBytes>>20)

// Code is a function's code, ready to be saved.
type Code struct {
	Source   v1alpha1.Source
	Warnings []string
	// Upload is the file that Source declares, if the code is too large to be in the Function.
	Upload    string
	temporary bool
}

// Close removes the file to upload, if Read made it.
func (c Code) Close() error {
	if !c.temporary {
		return nil
	}
	return os.Remove(c.Upload)
}

// Read returns the code at location. Text is kept as files, which people can
// read and diff. Whatever those cannot hold, or hold in the space, is zipped. A
// large zip goes in the folder scratch, or if that is empty in the usual one.
func Read(ctx context.Context, location, scratch string) (Code, error) {
	return readFlag(ctx, location, scratch, functionLimits)
}

// readFlag is read, with errors that name the flag.
func readFlag(ctx context.Context, location, scratch string, inline limits) (Code, error) {
	code, err := read(ctx, location, scratch, inline)
	if err != nil {
		return Code{}, fmt.Errorf("--code %s: %w", location, err)
	}
	return code, nil
}

func read(ctx context.Context, location, scratch string, inline limits) (Code, error) {
	var t *tree
	info, err := os.Stat(location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Code{}, errors.New("no such file or folder; give the path of a source file, a folder or an archive")
	case err != nil:
		return Code{}, err
	case info.IsDir():
		t = newTree(location)
		err = t.addProject(ctx, location)
	case !info.Mode().IsRegular():
		return Code{}, errors.New("not a file or folder; save the code to a file first")
	case isArchive(location):
		return readArchive(ctx, location, info.Size(), inline.archive)
	default:
		t = newTree(filepath.Dir(location))
		err = t.addFile(filepath.Base(location), info)
	}
	if err != nil {
		return Code{}, err
	}
	if t.bytes == 0 {
		return Code{}, errors.New("there is no code in it; give the file or folder that holds the function, and see that " + ignoreFile + " leaves it in")
	}
	var code Code
	code.Source.Files, err = t.asText(inline)
	if err == nil && code.Source.Files == nil {
		code, err = t.asZip(ctx, scratch, inline.archive)
	}
	code.Warnings = t.warnings
	return code, err
}

func isArchive(location string) bool {
	return slices.ContainsFunc([]string{".zip", ".jar", ".war", ".tar", ".tar.gz", ".tgz"}, func(extension string) bool {
		return strings.HasSuffix(strings.ToLower(location), extension)
	})
}

// asText returns the files as text, or nil if that would lose something or
// take too much space.
func (t *tree) asText(inline limits) (map[string]string, error) {
	if t.bytes > inline.files {
		return nil, nil
	}
	files := make(map[string]string, len(t.files))
	for name, info := range t.files {
		if info.Mode()&(fs.ModeType|0o111) != 0 {
			return nil, nil
		}
		data, err := fs.ReadFile(t, name)
		if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
			return nil, err
		}
		files[name] = string(data)
	}
	if !inline.holdsFiles(files) {
		return nil, nil
	}
	return files, nil
}

func (t *tree) asZip(ctx context.Context, scratch string, maxInline int64) (Code, error) {
	// The fetcher strips a folder that holds all of a zip, so a tree that is one
	// folder gets another to lose.
	wrapper := "."
	if t.isOneFolder() {
		wrapper = "source"
	}
	packed, sum := &spool{ctx: ctx, scratch: scratch, maxInline: maxInline}, sha256.New()
	err := archive.PackBelow(io.MultiWriter(packed, sum), wrapper, t, nil)
	if packed.file == nil {
		return Code{Source: v1alpha1.Source{Archive: packed.start}}, err
	}
	code := Code{Source: declare(sum.Sum(nil), packed.size), Upload: packed.file.Name(), temporary: true}
	if err := errors.Join(err, packed.file.Close()); err != nil {
		return Code{}, errors.Join(err, code.Close())
	}
	return code, nil
}

func declare(sum []byte, size int64) v1alpha1.Source {
	return v1alpha1.Source{Upload: &v1alpha1.UploadSource{SHA256: hex.EncodeToString(sum), Size: size}}
}

// A spool keeps what fits in a Function in memory, and anything longer in a file.
type spool struct {
	ctx       context.Context
	scratch   string
	maxInline int64

	start []byte
	file  *os.File
	size  int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.size += int64(len(p))
	switch {
	case s.ctx.Err() != nil:
		return 0, s.ctx.Err()
	case s.size > blobs.MaxBytes:
		return 0, errTooLarge
	case s.size <= s.maxInline:
		s.start = append(s.start, p...)
		return len(p), nil
	case s.file == nil:
		s.file, err = os.CreateTemp(s.scratch, "simmer-*.zip")
		if err != nil {
			return 0, err
		}
		if _, err := s.file.Write(s.start); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

// readArchive takes an archive byte for byte, once it has seen that a pod could unpack it.
func readArchive(ctx context.Context, location string, size, maxInline int64) (code Code, err error) {
	if size > blobs.MaxBytes {
		return code, errTooLarge
	}
	f, err := os.Open(location)
	if err != nil {
		return code, err
	}
	defer f.Close()
	content := io.NewSectionReader(f, 0, size)
	if err := archive.Check(ctx, content); err != nil {
		return code, err
	}
	if size <= maxInline {
		code.Source.Archive, err = io.ReadAll(content)
		return code, err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return Code{Source: declare(sum.Sum(nil), size), Upload: location}, err
}
