package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

// maxPeekBytes is how much of a file Peek returns.
const maxPeekBytes = 1 << 20

// ErrTooLong means that Peek gave up before the end of an archive.
var ErrTooLong = errors.New("the archive is too long to look through")

// Peek returns the start of those of the named files that Unpack, with no isTop,
// would put in the top folder. It writes nothing, and inflates little more than
// limit bytes.
func Peek(src *io.SectionReader, limit int64, names ...string) (map[string][]byte, error) {
	p := &peek{names: names, top: ".", left: limit, found: map[string][]byte{}}
	var stream io.Reader = io.NewSectionReader(src, 0, src.Size())
	switch Detect(src) {
	case Zip:
		return p.found, p.zip(src)
	case TarGzip:
		zr, err := gzip.NewReader(stream)
		if err != nil {
			return nil, err
		}
		stream = zr
	case Tar, Unknown:
	}
	limited := &io.LimitedReader{R: stream, N: limit}
	err := p.tar(tar.NewReader(limited))
	if limited.N == 0 {
		return nil, ErrTooLong
	}
	return p.found, err
}

type peek struct {
	names []string
	// top is the deepest folder that wraps every entry so far. It can move down
	// only until it is seen to hold a file, or two folders.
	top     string
	settled bool
	found   map[string][]byte
	// left bounds the reading of files, since a zip may list one name many times.
	left int64
}

func (p *peek) zip(src *io.SectionReader) error {
	zr, err := openZip(src, defaultLimits)
	if err != nil {
		return err
	}
	for _, f := range zr.File {
		name := zipName(f)
		if err := p.visit(name, f.Mode().IsDir() || strings.HasSuffix(name, `\`), f.Open); err != nil {
			return err
		}
	}
	return nil
}

func (p *peek) tar(tr *tar.Reader) error {
	open := func() (io.ReadCloser, error) { return io.NopCloser(tr), nil }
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
		if err := p.visit(header.Name, header.Typeflag == tar.TypeDir, open); err != nil {
			return err
		}
	}
}

func (p *peek) visit(raw string, isDir bool, open func() (io.ReadCloser, error)) error {
	name, err := cleanName(raw)
	if err != nil || isOSMetadata(name) {
		return err
	}
	folder := name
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
			clear(p.found)
		}
	}
	if isDir || folder != p.top || !slices.Contains(p.names, path.Base(name)) {
		return nil
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	p.found[path.Base(name)], err = io.ReadAll(io.LimitReader(content, maxPeekBytes))
	p.left -= int64(len(p.found[path.Base(name)]))
	if p.left < 0 {
		return ErrTooLong
	}
	return err
}

// contains reports whether inner is the folder outer, or lies below it.
func contains(outer, inner string) bool {
	return outer == "." || strings.HasPrefix(inner+"/", outer+"/")
}
