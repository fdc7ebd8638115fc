package archive

import (
	"bytes"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func packed(dir fs.FS, skip func(string, fs.DirEntry) bool) []byte {
	var out bytes.Buffer
	check(Pack(&out, dir, skip))
	return out.Bytes()
}

func TestPackRoundTrips(t *testing.T) {
	content := packed(fstest.MapFS{
		"main.py":     {Data: []byte("m"), Mode: 0o600},
		"bin/ünï":     {Data: []byte("r"), Mode: 0o700},
		"bin/link":    {Data: []byte("../main.py"), Mode: fs.ModeSymlink},
		"empty":       {Mode: fs.ModeDir},
		".git/socket": {Mode: fs.ModeSocket},
		"notes.txt":   {},
	}, func(name string, _ fs.DirEntry) bool { return name == ".git" || name == "notes.txt" })

	got, err := unpacked(t, content, nil, smallLimits)
	want := map[string]string{"main.py": "m", "bin/ünï": "x r", "bin/link": "-> ../main.py", "empty": "/"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, tree (-want +got):\n%s", err, diff)
	}
}

func TestPackIgnoresTimesAndUmask(t *testing.T) {
	one := packed(fstest.MapFS{"a/b": {Data: []byte("b"), Mode: 0o600, ModTime: time.Now()}}, nil)
	other := packed(fstest.MapFS{"a/b": {Data: []byte("b"), Mode: 0o664}}, nil)
	if !bytes.Equal(one, other) {
		t.Error("the same code gave different archives")
	}
}

func TestPackRefusesWhatCannotBeUnpacked(t *testing.T) {
	for name, bad := range map[string]*fstest.MapFile{
		"absolute": {Data: []byte("/usr/bin/python3"), Mode: fs.ModeSymlink},
		"parent":   {Data: []byte("../sibling"), Mode: fs.ModeSymlink},
		"pipe":     {Mode: fs.ModeNamedPipe},
	} {
		if err := Pack(io.Discard, fstest.MapFS{name: bad}, nil); err == nil || !strings.Contains(err.Error(), `"`+name+`"`) {
			t.Errorf("got %v, want an error that names %s", err, name)
		}
	}
}
