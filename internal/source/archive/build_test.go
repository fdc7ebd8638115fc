package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// A member is an entry to build an archive from. A symlink's body is its target.
type member struct {
	name, body string
	mode       fs.FileMode
}

func file(name, body string) member      { return member{name, body, 0o644} }
func folder(name string) member          { return member{name, "", fs.ModeDir | 0o755} }
func symlink(name, target string) member { return member{name, target, fs.ModeSymlink | 0o777} }

var builders = map[string]func(...member) []byte{
	"zip":    buildZip,
	"tar":    buildTar,
	"tar.gz": func(members ...member) []byte { return gzipped(buildTar(members...)) },
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func buildZip(members ...member) []byte {
	return zipWith(func(zw *zip.Writer) {
		for _, m := range members {
			header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
			header.SetMode(m.mode)
			must(io.WriteString(must(zw.CreateHeader(header)), m.body))
		}
	})
}

func zipWith(write func(*zip.Writer)) []byte {
	var out bytes.Buffer
	zw := zip.NewWriter(&out)
	write(zw)
	check(zw.Close())
	return out.Bytes()
}

func buildTar(members ...member) []byte {
	return tarWith(func(tw *tar.Writer) {
		for _, m := range members {
			header := &tar.Header{Name: m.name, Mode: int64(m.mode.Perm()), Format: tar.FormatGNU}
			switch m.mode.Type() {
			case fs.ModeDir:
				header.Typeflag = tar.TypeDir
			case fs.ModeSymlink:
				header.Typeflag, header.Linkname = tar.TypeSymlink, m.body
			case fs.ModeNamedPipe:
				header.Typeflag = tar.TypeFifo
			default:
				header.Size = int64(len(m.body))
			}
			check(tw.WriteHeader(header))
			must(io.WriteString(tw, m.body[:header.Size]))
		}
	})
}

func tarWith(write func(*tar.Writer)) []byte {
	var out bytes.Buffer
	tw := tar.NewWriter(&out)
	write(tw)
	check(tw.Close())
	return out.Bytes()
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	zw := gzip.NewWriter(&out)
	must(zw.Write(content))
	check(zw.Close())
	return out.Bytes()
}

func section(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func newRoot(t *testing.T) *os.Root {
	root := must(os.OpenRoot(t.TempDir()))
	t.Cleanup(func() { root.Close() })
	return root
}

// unpacked unpacks content and describes the result: a file by its text, after
// "x " if it is executable, a symlink by "-> target", an empty folder by "/".
// It checks what holds for every archive: modes, and that nothing else is left.
func unpacked(t *testing.T, content []byte, isTop func(fs.FS) bool, limit limits) (map[string]string, error) {
	t.Helper()
	root := newRoot(t)
	err := unpack(t.Context(), root, "code", section(content), isTop, limit)
	for _, left := range must(os.ReadDir(root.Name())) {
		if err != nil || left.Name() != "code" {
			t.Errorf("%s was left behind (error: %v)", left.Name(), err)
		}
	}
	if err != nil {
		return nil, err
	}
	return describe(t, must(root.OpenRoot("code"))), nil
}

func describe(t *testing.T, root *os.Root) map[string]string {
	t.Helper()
	defer root.Close()
	got := map[string]string{}
	check(fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		check(err)
		switch mode := must(d.Info()).Mode(); {
		case mode == fs.ModeDir|0o777:
			if len(must(fs.ReadDir(root.FS(), name))) == 0 {
				got[name] = "/"
			}
		case mode.Type() == fs.ModeSymlink:
			got[name] = "-> " + must(root.Readlink(name))
			if resolved, err := filepath.EvalSymlinks(filepath.Join(root.Name(), name)); err == nil {
				if !filepath.IsLocal(must(filepath.Rel(must(filepath.EvalSymlinks(root.Name())), resolved))) {
					t.Errorf("symlink %q leads to %s", name, resolved)
				}
			}
		case mode == 0o755:
			got[name] = "x " + string(must(root.ReadFile(name)))
		case mode == 0o644:
			got[name] = string(must(root.ReadFile(name)))
		default:
			t.Errorf("%q has mode %v", name, mode)
		}
		return nil
	}))
	return got
}
