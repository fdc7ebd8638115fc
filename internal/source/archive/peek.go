package archive

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	// maxHeldBytes is how much Peek holds of each class of entries.
	maxHeldBytes = 8 << 20
	// entryBytes is about what a map spends on an entry.
	entryBytes = 64
	// maxLinkBytes is the longest target that Linux allows.
	maxLinkBytes = 4096
)

// ErrTooLong means that Peek gave up before the end of an archive.
var ErrTooLong = errors.New("the archive is too long to look through")

// A Want says whether Peek is to list a file, and how many of its first bytes to read.
// The name may still begin with a folder that wraps the archive, and atTop is
// also true of the first files, until another shows that the top is further up.
type Want func(name string, atTop bool) (bytes int64, listed bool)

// Peek returns the wanted files and the symlinks that Unpack, with no isTop, would
// make. It writes nothing, and inflates little more than limit bytes.
func Peek(src *io.SectionReader, limit int64, want Want) (*Contents, error) {
	p := newPeek(limit, want)
	if err := p.read(src); err != nil {
		return nil, err
	}
	return p.found.below(p.top), nil
}

// PeekFolder is Peek for files that are not packed. It takes no folder off.
func PeekFolder(dir fs.FS, want Want) (*Contents, error) {
	p := newPeek(MaxBytes, want)
	p.settled = true
	return p.found, fs.WalkDir(dir, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(dir, name)
			return cmp.Or(err, p.add(name, d.Type(), openText(target)))
		}
		return p.add(name, d.Type(), func() (io.ReadCloser, error) { return dir.Open(name) })
	})
}

type peek struct {
	want Want
	// top is the deepest folder that wraps every entry so far. It can move down
	// only until it is seen to hold a file, or two folders.
	top     string
	settled bool
	found   *Contents
	held    map[class]int
	// left bounds the reading of files, since a zip may list one name many times.
	left int64
}

// Each class has room of its own, so that a project's packages cannot crowd out
// the names of its code, nor any number of files its manifests.
type class struct{ atTop, isLong bool }

// An opener gives a file's content, or a symlink's target.
type opener func() (io.ReadCloser, error)

func openText(text string) opener {
	return func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
}

func newPeek(limit int64, want Want) *peek {
	return &peek{
		want: want, top: ".", left: limit, held: map[class]int{},
		found: &Contents{Files: map[string][]byte{}, Links: map[string]string{}},
	}
}

func (p *peek) read(src *io.SectionReader) error {
	var stream io.Reader = io.NewSectionReader(src, 0, src.Size())
	switch Detect(src) {
	case Zip:
		return p.zip(src)
	case TarGzip:
		zr, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		stream = zr
	case Tar, Unknown:
	}
	limited := &io.LimitedReader{R: stream, N: p.left}
	err := p.tar(tar.NewReader(limited))
	if limited.N == 0 {
		return ErrTooLong
	}
	return err
}

func (p *peek) zip(src *io.SectionReader) error {
	zr, err := openZip(src, defaultLimits)
	if err != nil {
		return err
	}
	unclaimed := uint64(src.Size()) //nolint:gosec // A size is not negative.
	for _, f := range zr.File {
		// Entries that overlap could each take the whole archive to give one byte.
		if f.CompressedSize64 > unclaimed {
			return ErrTooLong
		}
		unclaimed -= f.CompressedSize64
		name, kind := zipName(f), f.Mode().Type()
		if strings.HasSuffix(name, `\`) {
			kind = fs.ModeDir
		}
		if err := p.visit(name, kind, f.Open); err != nil {
			return err
		}
	}
	return nil
}

func (p *peek) tar(tr *tar.Reader) error {
	for {
		header, err := tr.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(tr), nil }
		if header.Typeflag == tar.TypeSymlink {
			open = openText(header.Linkname)
		}
		if err := p.visit(header.Name, header.FileInfo().Mode().Type(), open); err != nil {
			return err
		}
	}
}

func (p *peek) visit(raw string, kind fs.FileMode, open opener) error {
	name, err := cleanName(raw)
	if err != nil || isOSMetadata(name) {
		return err
	}
	folder, isDir := name, kind.IsDir()
	if !isDir {
		folder = path.Dir(name)
	}
	switch {
	case !p.settled && contains(p.top, folder):
		p.top, p.settled = folder, !isDir
	case !isDir || !contains(folder, p.top):
		p.settled = true
		for !contains(p.top, folder) {
			p.top = path.Dir(p.top)
		}
	}
	return p.add(name, kind, open)
}

func (p *peek) add(name string, kind fs.FileMode, open opener) error {
	atTop := path.Dir(name) == p.top
	size, listed := p.want(name, atTop)
	switch {
	case kind == fs.ModeSymlink:
		size = maxLinkBytes
	case !kind.IsRegular() || !listed:
		return nil
	}
	room := class{atTop, size > maxLinkBytes}
	if p.held[room] > maxHeldBytes {
		p.found.Partial = true
		return nil
	}
	start, err := readStart(open, size)
	if kind == fs.ModeSymlink {
		p.found.Links[name] = slashes(string(start))
	} else {
		p.found.Files[name] = start
	}
	p.held[room] += entryBytes + len(name) + len(start)
	p.left -= int64(len(start))
	if p.left < 0 {
		return ErrTooLong
	}
	return err
}

func readStart(open opener, size int64) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, size))
	return slices.Clone(start), err // ReadAll leaves room to spare.
}

// contains reports whether inner is the folder outer, or lies below it.
func contains(outer, inner string) bool {
	return outer == "." || strings.HasPrefix(inner+"/", outer+"/")
}
