package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
)

// tarOverhead is a generous allowance for one entry's headers and padding.
const tarOverhead = 8 << 10

func readTarGzip(ctx context.Context, t *tree, src *io.SectionReader) error {
	zr, err := gzip.NewReader(src)
	if err != nil {
		return damaged("the archive", err)
	}
	// A bomb can also hide in headers, or after the last entry.
	stream := &io.LimitedReader{R: contextReader{ctx, zr}, N: t.limit.bytes + int64(t.limit.entries)*tarOverhead}
	err = readTar(ctx, t, stream)
	if err == nil {
		// The checksum comes last. What follows it is padding, which bsdtar adds.
		if _, rest := io.Copy(io.Discard, stream); rest != nil && !errors.Is(rest, gzip.ErrHeader) {
			err = damaged("the archive", rest)
		}
	}
	if stream.N == 0 {
		return fmt.Errorf("the archive expands past the limit of %d MiB; move large files into the pool's image", t.limit.bytes>>20)
	}
	return err
}

func readTar(ctx context.Context, t *tree, src io.Reader) error {
	tr := tar.NewReader(src)
	for {
		header, err := tr.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // cleanName judges paths.
			return damaged("the archive", err)
		}
		e := entry{name: header.Name, mode: fs.FileMode(header.Mode).Perm(), size: header.Size, content: tr, target: header.Linkname}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader: // Where "git archive" notes the commit.
			continue
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		case tar.TypeDir:
			e.mode |= fs.ModeDir
		case tar.TypeSymlink:
			e.mode |= fs.ModeSymlink
		case tar.TypeLink:
			e.hardLink = true
		default:
			e.mode |= fs.ModeIrregular
		}
		if err := t.add(ctx, e); err != nil {
			return err
		}
	}
}
