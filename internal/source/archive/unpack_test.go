package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var smallLimits = limits{bytes: 1 << 20, entries: 50}

var accepted = map[string]struct {
	members []member
	want    map[string]string
}{
	"flat, with unlisted and empty folders": {
		[]member{file("main.py", "m"), file("lib/a/b.py", "b"), file("lib/ab/c.py", ""), folder("cache/")},
		map[string]string{"main.py": "m", "lib/a/b.py": "b", "lib/ab/c.py": "", "cache": "/"},
	},
	"made from inside its folder": {
		[]member{folder("./"), file("./main.py", "m")},
		map[string]string{"main.py": "m"},
	},
	"made by Finder": {
		[]member{
			folder("hello/"), file("hello/main.py", "m"), file("hello/.DS_Store", "d"), file("hello/._main.py", "r"),
			file("._hello", "r"), folder("__MACOSX/"), file("__MACOSX/hello/._main.py", "r"), file("hello/cafe\u0301.txt", "c"),
		},
		map[string]string{"main.py": "m", "café.txt": "c"},
	},
	"made on Windows": {
		[]member{{`hello\lib\`, "", 0o666}, {`hello\lib\a.js`, "a\r\n", 0o666}, file("hello\\caf\x82.txt", "c"), file("Thumbs.db", "t")},
		map[string]string{"lib/a.js": "a\r\n", "café.txt": "c"},
	},
	"wrapped several times": {
		[]member{file("home/me/hello/main.py", "m"), file("home/me/hello/.env", "e")},
		map[string]string{"main.py": "m", ".env": "e"},
	},
	"two top folders": {
		[]member{file("a/x", "1"), file("b/日本語", "2")},
		map[string]string{"a/x": "1", "b/日本語": "2"},
	},
	"odd modes": {
		[]member{{"lib/", "", fs.ModeDir | 0o500}, {"lib/private", "p", 0o400}, {"run", "r", 0o700 | fs.ModeSetuid}},
		map[string]string{"lib/private": "p", "run": "x r"},
	},
	"symlinks that stay inside": {
		[]member{symlink("app/.bin/tool", "../tool/cli.js"), file("app/tool/cli.js", "c"), symlink("app/here", "."), symlink("app/later", "here/made/later")},
		map[string]string{".bin/tool": "-> ../tool/cli.js", "tool/cli.js": "c", "here": "-> .", "later": "-> here/made/later"},
	},
	"an entry repeated": {
		[]member{file("main.py", "old"), file("main.py", "new"), symlink("a", "../../outside"), file("a", "not written through")},
		map[string]string{"main.py": "new", "a": "not written through"},
	},
}

func TestUnpackReadsArchivesAsPeopleMakeThem(t *testing.T) {
	for name, tc := range accepted {
		for format, build := range builders {
			t.Run(name+"/"+format, func(t *testing.T) {
				got, err := unpacked(t, build(tc.members...), nil, smallLimits)
				if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
					t.Errorf("error %v, tree (-want +got):\n%s", err, diff)
				}
			})
		}
	}
}

func many(count int, pattern string) (members []member) {
	for i := range count {
		members = append(members, file(fmt.Sprintf(pattern, i), ""))
	}
	return members
}

var refused = map[string]struct {
	members []member
	want    string
}{
	"parent path":            {[]member{file("ok", ""), file("a/../../evil", "")}, `"a/../../evil" leads out`},
	"Windows parent path":    {[]member{file(`..\evil`, "")}, "leads out"},
	"absolute path":          {[]member{file("/evil", "")}, `"/evil" is an absolute path`},
	"drive":                  {[]member{file(`C:\evil`, "")}, "absolute path"},
	"absolute symlink":       {[]member{symlink("l", "/outside")}, `symlink "l" points to "/outside"`},
	"parent symlink":         {[]member{file("m", ""), symlink("a/l", "../..")}, `symlink "a/l"`},
	"symlink out of wrapper": {[]member{file("app/m", ""), symlink("app/l", "../x")}, `symlink "l"`},
	"symlinks that combine":  {[]member{symlink("l", "a/up/.."), symlink("a/up", "..")}, `symlink "l"`},
	"symlink loop":           {[]member{symlink("a", "b"), symlink("b", "a")}, `"a" is part of a loop`},
	"empty symlink":          {[]member{symlink("l", "")}, `"l" has no usable target`},
	"write through symlink":  {[]member{symlink("l", ".."), file("l/evil", "")}, `"l" is both`},
	"file over folder":       {[]member{file("a/b", ""), file("a", "")}, `"a" is both`},
	"pipe":                   {[]member{{"p", "", fs.ModeNamedPipe | 0o644}}, `"p" is not a file`},
	"long name":              {[]member{file(strings.Repeat("n", 256), "")}, "longer than 255 bytes"},
	"long path":              {[]member{file(strings.Repeat("n/", 2048)+"n", "")}, "longer than 4095 bytes"},
	"too many bytes":         {[]member{file("a", strings.Repeat("0", 600<<10)), file("b", strings.Repeat("0", 600<<10))}, `"b" takes the unpacked source past the limit of 1 MiB`},
	"too many files":         {many(51, "f%d"), "limit of 50 files"},
	"too many folders":       {many(20, "%d/a/b/f"), "limit of 50 files"},
	"only metadata":          {[]member{folder("app/"), file(".DS_Store", "")}, "holds no files"},
}

func wantRefusal(t *testing.T, content []byte, want string) {
	t.Helper()
	_, err := unpacked(t, content, nil, smallLimits)
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want a refusal with %q", err, want)
	}
}

func TestUnpackRefusesByNameAndLeavesNothing(t *testing.T) {
	for name, tc := range refused {
		for format, build := range builders {
			t.Run(name+"/"+format, func(t *testing.T) { wantRefusal(t, build(tc.members...), tc.want) })
		}
	}
}

// rawZip stores body under a header that may not describe it.
func rawZip(body string, change func(*zip.FileHeader)) []byte {
	size := uint64(len(body))
	header := &zip.FileHeader{Name: "main.py", CRC32: crc32.ChecksumIEEE([]byte(body)), CompressedSize64: size, UncompressedSize64: size}
	change(header)
	return zipWith(func(zw *zip.Writer) { must(io.WriteString(must(zw.CreateRaw(header)), body)) })
}

func TestUnpackRefusesDamagedAndDeceitfulArchives(t *testing.T) {
	code := file("main.py", strings.Repeat("pass\n", 400))
	badSum := gzipped(buildTar(code))
	badSum[len(badSum)-6] ^= 1
	for name, tc := range map[string]struct {
		content []byte
		want    string
	}{
		"zip checksum":        {rawZip("pass", func(h *zip.FileHeader) { h.CRC32++ }), `"main.py" is damaged (zip: checksum error)`},
		"understated size":    {rawZip("pass", func(h *zip.FileHeader) { h.UncompressedSize64 = 1 }), `"main.py" is damaged`},
		"overflowing size":    {rawZip("pass", func(h *zip.FileHeader) { h.UncompressedSize64 = 1 << 63 }), "past the limit"},
		"password":            {rawZip("pass", func(h *zip.FileHeader) { h.Flags = zipEncrypted }), `"main.py" is encrypted`},
		"Deflate64":           {rawZip("pass", func(h *zip.FileHeader) { h.Method = 9 }), "compression method 9"},
		"NUL":                 {rawZip("pass", func(h *zip.FileHeader) { h.Name = "a\x00b" }), "NUL"},
		"cut zip":             {buildZip(code)[:60], "is damaged"},
		"cut tar":             {buildTar(code)[:1000], `"main.py" is damaged`},
		"gzip checksum":       {badSum, "invalid checksum"},
		"gzip without tar":    {gzipped([]byte(code.body)), "is damaged"},
		"bomb after the end":  {gzipped(append(buildTar(code), make([]byte, 2<<20)...)), "past the limit"},
		"empty zip":           {buildZip(), "holds no files"},
		"source code":         {[]byte(code.body), "not a zip, tar or tar.gz"},
		"nothing":             {nil, "not a zip, tar or tar.gz"},
		"hard link to a host": {hardLinkTo("../outside"), `"copy" is a hard link`},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, tc.content, tc.want) })
	}
}

func hardLinkTo(target string) []byte {
	return tarWith(func(tw *tar.Writer) {
		check(tw.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "commit"}}))
		check(tw.WriteHeader(&tar.Header{Name: "main.py", Size: 1}))
		must(io.WriteString(tw, "m"))
		check(tw.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: "copy", Linkname: target}))
	})
}

func TestUnpackReadsWhatParticularToolsWrite(t *testing.T) {
	unicodePath := func(h *zip.FileHeader) {
		h.Name = "\x8f.py" // Code page 866, which 437 would misread.
		h.Extra = slices.Concat([]byte{0x75, 0x70, 10, 0, 1}, binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(h.Name))), []byte("П.py"))
	}
	for name, tc := range map[string]struct {
		content []byte
		want    map[string]string
	}{
		"git's header and a hard link": {hardLinkTo("./main.py"), map[string]string{"main.py": "m", "copy": "m"}},
		"bsdtar's padding":             {append(gzipped(buildTar(file("a", "1"))), make([]byte, 4096)...), map[string]string{"a": "1"}},
		"a Unicode path field":         {rawZip("p", unicodePath), map[string]string{"П.py": "p"}},
	} {
		got, err := unpacked(t, tc.content, nil, smallLimits)
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, tree (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestUnpackKeepsTheFolderThatTheCallerRecognises(t *testing.T) {
	got, err := unpacked(t, buildZip(file("release/shop/api.py", "a")), func(tree fs.FS) bool {
		_, err := fs.Stat(tree, "shop/api.py")
		return err == nil
	}, smallLimits)
	if diff := cmp.Diff(map[string]string{"shop/api.py": "a"}, got); err != nil || diff != "" {
		t.Errorf("error %v, tree (-want +got):\n%s", err, diff)
	}
}

type meteredReader struct {
	io.ReaderAt
	onRead func(n int)
}

func (m meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	m.onRead(len(p))
	return m.ReaderAt.ReadAt(p, offset)
}

func TestUnpackDoesNotReadAnOversizedListOfEntries(t *testing.T) {
	const entries = 20_000
	content := zipWith(func(zw *zip.Writer) {
		for range entries {
			must(zw.CreateRaw(&zip.FileHeader{Name: "f"}))
		}
	})
	var read int
	src := io.NewSectionReader(meteredReader{bytes.NewReader(content), func(n int) { read += n }}, 0, int64(len(content)))
	err := unpack(t.Context(), newRoot(t), "code", src, nil, smallLimits)
	if list := entries * 47; err == nil || read > list/4 {
		t.Errorf("read %d bytes of a list of %d, with error %v", read, list, err)
	}
}

func TestUnpackStopsWithinAFileWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	content := buildTar(file("big", strings.Repeat("0", 1<<20)))
	src := io.NewSectionReader(meteredReader{bytes.NewReader(content), func(n int) {
		if n > 4096 {
			cancel()
		}
	}}, 0, int64(len(content)))
	root := newRoot(t)
	if err := Unpack(ctx, root, "code", src, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
	if left := must(os.ReadDir(root.Name())); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// zeroPadded reads as its bytes followed by endless zeros.
type zeroPadded []byte

func (z zeroPadded) ReadAt(p []byte, offset int64) (int, error) {
	clear(p[copy(p, z[min(offset, int64(len(z))):]):])
	return len(p), nil
}

func TestUnpackStreamsLargeFilesInLittleMemory(t *testing.T) {
	var header bytes.Buffer
	check(tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "model.bin", Size: 500 << 20}))
	model := file("model.bin", strings.Repeat("0", 4<<20))
	for format, tc := range map[string]struct {
		src  *io.SectionReader
		size int64
	}{
		"tar":    {io.NewSectionReader(zeroPadded(header.Bytes()), 0, 501<<20), 500 << 20},
		"tar.gz": {section(gzipped(buildTar(model))), 4 << 20},
		"zip":    {section(buildZip(model)), 4 << 20},
	} {
		root := newRoot(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		check(Unpack(t.Context(), root, "code", tc.src, nil))
		runtime.ReadMemStats(&after)

		size, allocated := must(root.Stat("code/model.bin")).Size(), after.TotalAlloc-before.TotalAlloc
		if size != tc.size || allocated > 1<<20 {
			t.Errorf("%s: unpacked %d bytes of %d, and allocated %d", format, size, tc.size, allocated)
		}
	}
}

func TestWriteFilesKeepsPathsAndBytes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	root := newRoot(t)
	check(WriteFiles(t.Context(), root, "code", map[string][]byte{"app/main.py": []byte("\ufeffm\r\n"), "app/run": []byte("#!/bin/sh")}))
	want := map[string]string{"app/main.py": "\ufeffm\r\n", "app/run": "x #!/bin/sh"}
	if diff := cmp.Diff(want, describe(t, must(root.OpenRoot("code")))); diff != "" {
		t.Errorf("tree (-want +got):\n%s", diff)
	}
}

// With no umask, as in the fetcher, entries get their modes without a chmod.
func TestModesDoNotDependOnTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for _, umask := range []int{0, 0o002, 0o027} {
		syscall.Umask(umask)
		root := newRoot(t)
		check(WriteFiles(t.Context(), root, "code", map[string][]byte{"a/b/main.py": []byte("m"), "a/run": []byte("#!")}))
		want := map[string]string{"a/b/main.py": "m", "a/run": "x #!"}
		if diff := cmp.Diff(want, describe(t, must(root.OpenRoot("code")))); diff != "" {
			t.Errorf("umask %#o: tree (-want +got):\n%s", umask, diff)
		}
	}
}

// FuzzUnpack checks that no input writes outside the destination, passes the
// limit, leaves a symlink that leads out, or leaves anything after an error.
func FuzzUnpack(f *testing.F) {
	for _, build := range builders {
		for _, tc := range accepted {
			f.Add(build(tc.members...))
		}
		for _, tc := range refused {
			if seed := build(tc.members...); len(seed) < 8<<10 {
				f.Add(seed)
			}
		}
	}
	f.Add(hardLinkTo("main.py"))
	f.Fuzz(func(t *testing.T, content []byte) {
		got, err := unpacked(t, content, nil, smallLimits)
		if _, system := errors.AsType[syscall.Errno](err); system {
			t.Errorf("the disk was blamed for the archive: %v", err)
		}
		if len(got) > 2*smallLimits.entries {
			t.Errorf("unpacked %d entries", len(got))
		}
		for name, body := range got {
			if int64(len(body)) > smallLimits.bytes+int64(len("x ")) {
				t.Errorf("%q has %d bytes", name, len(body))
			}
		}
	})
}
