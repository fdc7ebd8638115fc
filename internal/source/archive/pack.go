package archive

import (
	"archive/zip"
	"io"
	"io/fs"
	"path"
)

// dosEpoch is 1 January 1980, the first date that a zip can hold. A zero date
// is not a date, and some tools complain of it.
const dosEpoch = 1<<5 | 1

// Pack writes dir to w as a zip that depends only on names, contents, exec bits
// and symlink targets, so that the same code always gives the same bytes.
//
// It leaves out whatever skip, which may be nil, returns true for; a skipped
// folder is not entered. It refuses special files, and symlinks that lead out
// of dir.
func Pack(w io.Writer, dir fs.FS, skip func(path string, d fs.DirEntry) bool) error {
	return PackBelow(w, ".", dir, skip)
}

// PackBelow is Pack, with everything put in a folder of the zip.
func PackBelow(w io.Writer, folder string, dir fs.FS, skip func(path string, d fs.DirEntry) bool) error {
	zw := zipWriter{zip.NewWriter(w), folder}
	err := fs.WalkDir(dir, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case skip == nil || !skip(name, d):
			return packEntry(zw, dir, name, d)
		case d.IsDir():
			return fs.SkipDir
		default:
			return nil
		}
	})
	if err != nil {
		return err
	}
	return zw.Close()
}

func packEntry(zw zipWriter, dir fs.FS, name string, d fs.DirEntry) error {
	switch d.Type() {
	case fs.ModeDir:
		_, err := zw.create(name, fs.ModeDir|0o755)
		return err
	case fs.ModeSymlink:
		return packLink(zw, dir, name)
	case 0:
		return packFile(zw, dir, name)
	default:
		return special(name)
	}
}

func packLink(zw zipWriter, dir fs.FS, name string) error {
	target, err := fs.ReadLink(dir, name)
	if err != nil {
		return err
	}
	if err := checkLink(dir, name, target); err != nil {
		return err
	}
	w, err := zw.create(name, fs.ModeSymlink|0o777)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, slashes(target))
	return err
}

func packFile(zw zipWriter, dir fs.FS, name string) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	w, err := zw.create(name, fileMode(info.Mode()))
	if err != nil {
		return err
	}
	_, err = io.Copy(w, f)
	return err
}

type zipWriter struct {
	*zip.Writer
	folder string
}

func (zw zipWriter) create(name string, mode fs.FileMode) (io.Writer, error) {
	header := &zip.FileHeader{Name: path.Join(zw.folder, name), ModifiedDate: dosEpoch} // Modified would add a second, zoned timestamp.
	header.SetMode(mode)
	if mode.IsDir() {
		header.Name += "/"
	} else if mode.IsRegular() {
		header.Method = zip.Deflate
	}
	return zw.CreateHeader(header)
}
