package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/api/v1alpha1"
)

type files = map[string]string

const (
	utf16LE = "\xff\xfex\x00=\x00'\x00\xe9\x00'\x00\r\x00\n\x00"
	utf16BE = "\xfe\xff\x00x\x00=\x00'\x00\xe9\x00'\x00\r\x00\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readInline(t *testing.T, location string) (v1alpha1.Source, []string, error) {
	t.Helper()
	code, err := Read(t.Context(), location, t.TempDir())
	return code.Source, code.Warnings, err
}

func folderOf(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, data := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	return dir
}

func zipOf(t *testing.T, content files) string {
	t.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for name, text := range content {
		entry, err := w.Create(name)
		must(t, err)
		_, err = io.WriteString(entry, text)
		must(t, err)
	}
	must(t, w.Close())
	return data.String()
}

func tarOf(t *testing.T, content files) string {
	t.Helper()
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for name, text := range content {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}))
		_, err := io.WriteString(w, text)
		must(t, err)
	}
	must(t, w.Close())
	return data.String()
}

func gzipOf(t *testing.T, text string) string {
	t.Helper()
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, err := io.WriteString(w, text)
	must(t, errors.Join(err, w.Close()))
	return data.String()
}

func unzip(t *testing.T, src v1alpha1.Source) (files, map[string]fs.FileMode) {
	t.Helper()
	if src.Files != nil {
		t.Fatalf("got %d files as text, want an archive alone", len(src.Files))
	}
	r, err := zip.NewReader(bytes.NewReader(src.Archive), int64(len(src.Archive)))
	must(t, err)
	content, modes := files{}, map[string]fs.FileMode{}
	for _, entry := range r.File {
		if !entry.Mode().IsDir() {
			data, err := fs.ReadFile(r, entry.Name)
			must(t, err)
			content[entry.Name], modes[entry.Name] = string(data), entry.Mode()
		}
	}
	return content, modes
}

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func TestTextIsKeptByteForByteWithoutLitter(t *testing.T) {
	want := files{"main.py": "\ufeffx = 'é' \r\n\ty", "lib/__init__.py": "", "node_modules/a/index.js": "1"}
	dir := folderOf(t, want)
	must(t, os.CopyFS(dir, os.DirFS(folderOf(t, files{
		".git/HEAD": "x", "lib/__pycache__/a.pyc": "\x00", ".DS_Store": "\x00", "._main.py": "\x00", "main.py~": "x",
	}))))
	got, warnings, err := readInline(t, dir)
	must(t, err)
	if diff := cmp.Diff(v1alpha1.Source{Files: want}, got); diff != "" || warnings != nil {
		t.Errorf("warnings %q; -want +got:\n%s", warnings, diff)
	}
}

func TestOneFileIsTakenWithoutItsNeighbours(t *testing.T) {
	got, _, err := readInline(t, filepath.Join(folderOf(t, files{"a.py": "a", "b.py": "b"}), "a.py"))
	must(t, err)
	if diff := cmp.Diff(files{"a.py": "a"}, got.Files); diff != "" {
		t.Error(diff)
	}
}

func TestWhatTextCannotHoldIsZippedIntact(t *testing.T) {
	for name, want := range map[string]files{
		"binary":                {"main.py": "x", "logo.png": "\x89PNG\x00"},
		"Latin-1":               {"main.py": "# coding: latin-1\nx = '\xe9'"},
		"UTF-16 data":           {"main.py": "x", "names.csv": utf16LE},
		"large text":            {"main.py": strings.Repeat("x = 1\n", 200_000)},
		"large once it is sent": {"page.html": strings.Repeat("<>", 100_000)},
	} {
		t.Run(name, func(t *testing.T) {
			src, _, err := readInline(t, folderOf(t, want))
			must(t, err)
			if got, _ := unzip(t, src); !cmp.Equal(want, got) {
				t.Error("the archive does not hold the same files")
			}
		})
	}
}

func TestExecutablesAndSymlinksSurvive(t *testing.T) {
	dir := folderOf(t, files{"run": "#!/bin/sh", "main.py": "x"})
	must(t, os.Chmod(filepath.Join(dir, "run"), 0o700))
	must(t, os.Symlink("main.py", filepath.Join(dir, "alias.py")))
	src, _, err := readInline(t, dir)
	must(t, err)
	_, got := unzip(t, src)
	if got["run"] != 0o755 || got["main.py"] != 0o644 || got["alias.py"].Type() != fs.ModeSymlink {
		t.Errorf("got the modes %v", got)
	}
}

func TestLoneFolderGetsAWrapperForTheFetcherToStrip(t *testing.T) {
	src, _, err := readInline(t, folderOf(t, files{"app/main.py": "x", "app/data": "\x00"}))
	must(t, err)
	got, _ := unzip(t, src)
	if diff := cmp.Diff(files{"source/app/main.py": "x", "source/app/data": "\x00"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestUTF16CodeBecomesUTF8WithAWarning(t *testing.T) {
	got, warnings, err := readInline(t, folderOf(t, files{"a.py": utf16LE, "b.js": utf16BE}))
	must(t, err)
	if diff := cmp.Diff(files{"a.py": "x='é'\r\n", "b.js": "x='é'\r\n"}, got.Files); diff != "" || len(warnings) != 2 {
		t.Errorf("warnings %q; -want +got:\n%s", warnings, diff)
	}
}

func TestArchiveIsSentAsItIs(t *testing.T) {
	small, large := files{"main.py": "x"}, files{"main.py": "x", "data": noise(600 << 10)}
	for name, want := range map[string]string{
		"Code.ZIP": zipOf(t, small), "code.tar": tarOf(t, small), "code.tar.gz": gzipOf(t, tarOf(t, small)), "app.jar": zipOf(t, small),
		"large.zip": zipOf(t, large), "large.tgz": gzipOf(t, tarOf(t, large)),
	} {
		location := filepath.Join(folderOf(t, files{name: want}), name)
		code, err := Read(t.Context(), location, t.TempDir())
		must(t, err)
		must(t, code.Close())
		got := code.Source.Archive
		if strings.HasPrefix(name, "large") {
			got = uploadOf(t, code)
		}
		if string(got) != want {
			t.Errorf("%s was altered", name)
		}
	}
}

// uploadOf returns the file to upload, and checks that the source declares it and holds nothing else.
func uploadOf(t *testing.T, code Code) []byte {
	t.Helper()
	data, err := os.ReadFile(code.Upload)
	must(t, err)
	want := v1alpha1.Source{Upload: &v1alpha1.UploadSource{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Size: int64(len(data))}}
	if !cmp.Equal(want, code.Source) {
		t.Fatalf("got the upload %+v, want only %+v", code.Source.Upload, want.Upload)
	}
	return data
}

func TestLargeFolderBecomesTheSameUploadEachTime(t *testing.T) {
	want, scratch := files{"main.py": "x", "vendor/blob": noise(600 << 10)}, t.TempDir()
	first, err := Read(t.Context(), folderOf(t, want), scratch)
	must(t, err)
	second, err := Read(t.Context(), folderOf(t, want), scratch)
	must(t, err)
	if got, _ := unzip(t, v1alpha1.Source{Archive: uploadOf(t, first)}); !cmp.Equal(want, got) || !cmp.Equal(first.Source, second.Source) {
		t.Error("the uploads do not both hold the folder's files")
	}
	must(t, errors.Join(first.Close(), second.Close()))
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("%v is left behind (%v)", left, err)
	}
}

func TestIgnoreFilesFollowGitsRules(t *testing.T) {
	all := []string{"main.py", "a.log", "keep.log", "build/out", "lib/build", "lib/a.py", "lib/b.log", "lib/deep/c.py", "cafe\u0301.txt", "#x"}
	for name, test := range map[string]struct {
		ignore files
		left   []string
	}{
		"negation":       {files{ignoreFile: "# logs\n*.log\n!keep.log"}, []string{"a.log", "lib/b.log"}},
		"folders only":   {files{ignoreFile: "build/"}, []string{"build/out"}},
		"anchored":       {files{ignoreFile: "/*.log \n\\#x"}, []string{"a.log", "keep.log", "#x"}},
		"any depth":      {files{ignoreFile: "lib/**/*.py"}, []string{"lib/a.py", "lib/deep/c.py"}},
		"only some kept": {files{ignoreFile: "*\n!*/\n!*.py\n![!a]*.log"}, []string{"a.log", "build/out", "lib/build", "cafe\u0301.txt", "#x"}},
		"nested":         {files{ignoreFile: "*.log", "lib/" + ignoreFile: "!b.log\n/a.py"}, []string{"a.log", "keep.log", "lib/a.py"}},
		"BOM and CRLF":   {files{ignoreFile: "\ufeffa.log\r\nbuild/\r\n"}, []string{"a.log", "build/out"}},
		"CR":             {files{ignoreFile: "a.log\rbuild/\r"}, []string{"a.log", "build/out"}},
		"UTF-16":         {files{ignoreFile: "\xff\xfea\x00.\x00*\x00\r\x00\n\x00"}, []string{"a.log", "lib/a.py"}},
		"accents":        {files{ignoreFile: "caf\u00e9.txt"}, []string{"cafe\u0301.txt"}},
	} {
		want := files{}
		for _, file := range all {
			test.ignore[file] = "x"
			if !slices.Contains(test.left, file) {
				want[file] = "x"
			}
		}
		got, _, err := readInline(t, folderOf(t, test.ignore))
		if diff := cmp.Diff(want, got.Files); diff != "" || err != nil {
			t.Errorf("%s: error %v; -want +got:\n%s", name, err, diff)
		}
	}
}

func TestUnusableCodeIsRefusedWithTheRemedy(t *testing.T) {
	whole := gzipOf(t, tarOf(t, files{"main.py": noise(4 << 10)}))
	dir := folderOf(t, files{
		"tools/.git/HEAD": "x", "empty.py": "", "huge/main.py": "x", "huge/model.bin": "", "huge.zip": "",
		"broken.zip": "PK", "empty.zip": zipOf(t, nil),
		"escape.tar": tarOf(t, files{"../evil.py": "x"}), "cut.tar.gz": whole[:len(whole)/2],
		"unmarked/" + ignoreFile: "a\x00\n\x00", "appended/" + ignoreFile: utf16LE + ".env\n",
		"linked/a.bin": noise(600 << 10), "all/main.py": "x", "all/" + ignoreFile: "*",
		"slash/" + ignoreFile: "# not a\\b\nsecrets\\key.pem", "class/" + ignoreFile: "[[:nope:]]", "latin/" + ignoreFile: "caf\xe9.txt",
	})
	must(t, os.Truncate(filepath.Join(dir, "huge/model.bin"), 1<<30+1))
	must(t, os.Truncate(filepath.Join(dir, "huge.zip"), 1<<30+1))
	must(t, os.Symlink("../empty.py", filepath.Join(dir, "linked/out.py")))
	scratch := t.TempDir()
	for name, want := range map[string]string{
		"missing.py": "no such file or folder",
		"tools":      "no code in it",
		"empty.py":   "no code in it",
		"all":        "see that .simmerignore leaves it in",
		"huge":       "limit of 1024 MiB, with the most in model.bin; list",
		"huge.zip":   "limit of 1024 MiB",
		"broken.zip": "not a zip, tar or tar.gz",
		"empty.zip":  "holds no files",
		"escape.tar": `"../evil.py" leads out`,
		"cut.tar.gz": `"main.py" is damaged`,
		"unmarked":   `.simmerignore, line 1: "a\x00" is no file's name; save the file as UTF-8`,
		"appended":   ".simmerignore, line 2: ",
		"linked":     "outside the source",
		"slash":      `.simmerignore, line 2: secrets\key.pem has a backslash`,
		"class":      ".simmerignore, line 1: [[:nope:]] is not a pattern",
		"latin":      ".simmerignore: the text is not UTF-8",
	} {
		if _, err := Read(t.Context(), filepath.Join(dir, name), scratch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, want)
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("%v is left behind (%v)", left, err)
	}
}
