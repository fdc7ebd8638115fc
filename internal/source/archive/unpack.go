package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Limits on what one source may unpack to.
const (
	MaxBytes   = 1 << 30 // +limit=unpacked-source-bytes
	MaxEntries = 100_000 // +limit=unpacked-source-entries
)

type limits struct {
	bytes   int64
	entries int
}

var defaultLimits = limits{bytes: MaxBytes, entries: MaxEntries}

// A Format is a kind of archive.
type Format int

// The formats that Detect tells apart.
const (
	Unknown Format = iota
	Zip
	Tar
	TarGzip
)

// Detect tells an archive's format from its first bytes.
func Detect(r io.ReaderAt) Format {
	has := func(offset int64, magic string) bool {
		got := make([]byte, len(magic))
		n, _ := r.ReadAt(got, offset) // What cannot be read does not match.
		return string(got[:n]) == magic
	}
	switch {
	case has(0, "PK\x03\x04"), has(0, "PK\x05\x06"), has(0, "PK\x07\x08"):
		return Zip
	case has(0, "\x1f\x8b"):
		return TarGzip
	case has(257, "ustar\x00"), has(257, "ustar  \x00"):
		return Tar
	default:
		return Unknown
	}
}

// Unpack expands an archive into the new folder name in dst. The folder appears
// whole or not at all, and on error nothing is left behind.
//
// Anyone may read the files and write in the folders, whatever modes the
// archive gives; exec bits are kept. What file managers add, such as __MACOSX,
// is dropped. Of two entries with one name the later wins. A folder that merely
// wraps everything else is taken off, unless isTop, which may be nil, says of
// the tree around it that this is how the code is meant to lie.
//
// Unpack refuses damaged entries, special files, names and symlinks that lead
// out, and more than MaxBytes or MaxEntries. Such errors name the entry and the
// remedy. Any other error is the context's or wraps the file system's errno.
func Unpack(ctx context.Context, dst *os.Root, name string, src *io.SectionReader, isTop func(fs.FS) bool) error {
	return unpack(ctx, dst, name, src, isTop, defaultLimits)
}

func unpack(ctx context.Context, dst *os.Root, name string, src *io.SectionReader, isTop func(fs.FS) bool, limit limits) error {
	return stage(dst, name, limit, func(t *tree) (string, error) {
		if err := t.read(ctx, src); err != nil {
			return "", err
		}
		top, code, err := unwrap(t.root.FS(), isTop)
		if err == nil && t.hasLinks {
			err = checkLinks(ctx, code)
		}
		return top, err
	})
}

// read adds every entry of an archive.
func (t *tree) read(ctx context.Context, src *io.SectionReader) error {
	read, ok := readers[Detect(src)]
	if !ok {
		return errors.New("the archive is not a zip, tar or tar.gz file; pack the source as one of those")
	}
	err := read(ctx, t, newWindow(src))
	if err == nil && t.files == 0 {
		return errors.New("the archive holds no files; pack the function's code in it")
	}
	return err
}

var readers = map[Format]func(context.Context, *tree, *io.SectionReader) error{
	Zip:     readZip,
	Tar:     func(ctx context.Context, t *tree, r *io.SectionReader) error { return readTar(ctx, t, r) },
	TarGzip: readTarGzip,
}

// WriteFiles is Unpack for files that are already in memory. It keeps them
// where they are named, and makes those that begin with "#!" executable.
func WriteFiles(ctx context.Context, dst *os.Root, name string, files map[string][]byte) error {
	return stage(dst, name, defaultLimits, func(t *tree) (string, error) {
		for _, file := range slices.Sorted(maps.Keys(files)) {
			content := files[file]
			e := entry{name: file, size: int64(len(content)), content: bytes.NewReader(content)}
			if bytes.HasPrefix(content, []byte("#!")) {
				e.mode = 0o755
			}
			if err := t.add(ctx, e); err != nil {
				return "", err
			}
		}
		return ".", nil
	})
}

// stage has fill write a tree in a scratch folder, and renames to name the
// folder of that tree which fill returns.
func stage(dst *os.Root, name string, limit limits, fill func(*tree) (top string, err error)) (err error) {
	scratch := name + ".tmp-" + rand.Text()
	if err := dst.Mkdir(scratch, folderMode); err != nil {
		return err
	}
	var top string
	defer func() {
		if err != nil || top != "." {
			err = errors.Join(err, dst.RemoveAll(scratch))
		}
	}()
	made, err := dst.Lstat(scratch)
	if err != nil {
		return err
	}
	if err := dst.Chmod(scratch, folderMode); err != nil {
		return err
	}
	root, err := dst.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, limit: limit, masked: made.Mode().Perm() != folderMode}
	defer t.closeFolder()
	top, err = fill(t)
	if err != nil {
		return err
	}
	return dst.Rename(path.Join(scratch, top), name)
}

// unwrap descends through folders that are alone where they stand, and returns
// the path and the contents of the one in which it stops.
func unwrap(tree fs.FS, isTop func(fs.FS) bool) (string, fs.FS, error) {
	for top := "."; ; {
		inner, err := fs.Sub(tree, top)
		if err != nil {
			return "", nil, err
		}
		entries, err := fs.ReadDir(tree, top)
		if err != nil || len(entries) != 1 || !entries[0].IsDir() || isTop != nil && isTop(inner) {
			return top, inner, err
		}
		top = path.Join(top, entries[0].Name())
	}
}

// UnpackFile is Unpack from the file src into the new folder dst.
func UnpackFile(ctx context.Context, dst, src string, isTop func(fs.FS) bool) error {
	f, err := os.Open(src)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(dst))
	if err != nil {
		return err
	}
	defer parent.Close()
	return Unpack(ctx, parent, filepath.Base(dst), io.NewSectionReader(f, 0, info.Size()), isTop)
}
