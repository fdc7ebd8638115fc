package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/flate"
)

const (
	// maxDirectoryBytes limits a zip's list of entries, which is held in memory.
	maxDirectoryBytes = 24 << 20 // +limit=zip-directory-bytes
	// zipEncrypted is a bit in an entry's flags.
	zipEncrypted = 0x1
	// zipUnicodePath tags the extra field in which Info-ZIP, WinRAR and 7-Zip
	// put the true spelling of a name.
	zipUnicodePath = 0x7075
)

// openZip reads a zip's list of entries, if that is within the limits.
func openZip(src *io.SectionReader, limit limits) (*zip.Reader, error) {
	guard := &directoryGuard{r: src, limit: limit}
	zr, err := zip.NewReader(guard, src.Size())
	switch {
	case guard.err != nil:
		return nil, guard.err
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // cleanName judges paths.
		return nil, damaged("the archive", err)
	}
	guard.disabled = true
	return zr, nil
}

func readZip(ctx context.Context, t *tree, src *io.SectionReader) error {
	zr, err := openZip(src, t.limit)
	if err != nil {
		return err
	}
	zr.RegisterDecompressor(zip.Deflate, newInflater())

	// A zip declares its sizes up front, so a bomb is refused before any write.
	var declared limits
	for _, f := range zr.File {
		if err := declared.add(t.limit, f.Name, int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	for _, f := range zr.File {
		if err := addZipEntry(ctx, t, f); err != nil {
			return err
		}
	}
	return nil
}

// newInflater returns a decompressor for one entry at a time. It is faster than
// the standard library's, and allocates no buffers for each entry.
func newInflater() zip.Decompressor {
	buffered := bufio.NewReader(nil)
	inflater := flate.NewReader(buffered)
	return func(entry io.Reader) io.ReadCloser {
		buffered.Reset(entry)
		_ = inflater.(flate.Resetter).Reset(buffered, nil) // It never fails.
		return inflater
	}
}

// ZipHas reports whether src is a zip, within the limits, that has an entry of that name.
func ZipHas(src *io.SectionReader, name string) bool {
	zr, err := openZip(src, defaultLimits) // Unpack says what is wrong with it.
	return err == nil && slices.ContainsFunc(zr.File, func(f *zip.File) bool { return f.Name == name })
}

func addZipEntry(ctx context.Context, t *tree, f *zip.File) error {
	e := entry{name: zipName(f), mode: f.Mode(), size: int64(f.UncompressedSize64)}
	if e.mode.IsDir() {
		return t.add(ctx, e)
	}
	if f.Flags&zipEncrypted != 0 {
		return fmt.Errorf("%.200q is encrypted; pack the source without a password", e.name)
	}
	content, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return fmt.Errorf("%.200q uses compression method %d; pack the source with Deflate", e.name, f.Method)
	} else if err != nil {
		return damaged(fmt.Sprintf("%.200q", e.name), err)
	}
	defer content.Close()
	e.content = content
	if e.mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, maxPathBytes+1))
		if err != nil {
			return damaged(fmt.Sprintf("%.200q", e.name), err)
		}
		e.target = string(target)
	}
	return t.add(ctx, e)
}

// zipName prefers an entry's Unicode name, unless the entry was renamed since.
func zipName(f *zip.File) string {
	le := binary.LittleEndian
	for extra := f.Extra; len(extra) >= 4; {
		tag, end := le.Uint16(extra), 4+int(le.Uint16(extra[2:]))
		if end > len(extra) {
			break
		}
		// The field is a version, the checksum of the plain name, and the name.
		field := extra[4:end]
		if tag == zipUnicodePath && len(field) > 5 && field[0] == 1 && le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(f.Name)) {
			return string(field[5:])
		}
		extra = extra[end:]
	}
	return f.Name
}

// A directoryGuard stops zip.NewReader, which has no limit of its own, from
// reading a list of entries that would not fit in memory.
type directoryGuard struct {
	r        io.ReaderAt
	limit    limits
	disabled bool

	bytes, records int
	err            error
}

func (g *directoryGuard) ReadAt(p []byte, offset int64) (int, error) {
	n, err := g.r.ReadAt(p, offset)
	if g.disabled {
		return n, err
	}
	// The search for the end of the list sees up to this many records twice.
	const seenTwice = 2000
	g.bytes += n
	g.records += bytes.Count(p[:n], []byte("PK\x01\x02"))
	switch {
	case g.records > g.limit.entries+seenTwice:
		g.err = tooMany(g.limit)
	case g.bytes > maxDirectoryBytes:
		g.err = fmt.Errorf("the zip's list of files is larger than the limit of %d MiB; pack the source as tar.gz", maxDirectoryBytes>>20)
	default:
		return n, err
	}
	return 0, g.err
}
