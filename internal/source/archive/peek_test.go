package archive

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"
	"testing/fstest"
)

func TestPeekGivesUpOnAZipThatRepeatsALargeFile(t *testing.T) {
	const size = 1 << 20
	want := func(string, bool) (int64, bool) { return size, true }
	var packed bytes.Buffer
	zw := zip.NewWriter(&packed)
	for range 5 {
		w, err := zw.Create("requirements.txt")
		if err == nil {
			_, err = w.Write(make([]byte, size))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := zw.Close(); err != nil {
		t.Fatal(err)
	}
	src := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
	if _, err := Peek(src, 4*size, want); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
	if found, err := Peek(src, 5*size, want); err != nil || len(found.Files["requirements.txt"]) != size {
		t.Errorf("within the limit, got %v", err)
	}
}

func TestPeekKeepsTheTopOfATreeThatItCannotHold(t *testing.T) {
	large := &fstest.MapFile{Data: make([]byte, maxHeldBytes)}
	var packed bytes.Buffer
	if err := PackBelow(&packed, "shop", fstest.MapFS{"a": {}, "b/1": large, "b/2": large, "z": {Data: []byte("top")}}, nil); err != nil {
		t.Fatal(err)
	}
	src := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
	found, err := Peek(src, MaxBytes, func(string, bool) (int64, bool) { return maxHeldBytes, true })
	if err != nil {
		t.Fatal(err)
	}
	if !found.Partial || found.Has("b/2") || string(found.Read("z")) != "top" {
		t.Errorf("partial is %v, with %d files", found.Partial, len(found.Files))
	}
}

func TestPeekFindsAManifestAndCodeBehindTooManyFiles(t *testing.T) {
	// The first folder seems to be the top until the next one comes.
	files := fstest.MapFS{"packages/1.json": {Data: make([]byte, maxHeldBytes)}, "src/index.ts": {}, "top.json": {Data: []byte("{}")}}
	var packed bytes.Buffer
	zw := zip.NewWriter(&packed)
	deep := "data/" + strings.Repeat(strings.Repeat("a", 199)+"/", 19)
	for i := range 2*maxHeldBytes/len(deep) + 1 {
		if _, err := zw.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(deep, i)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(zw.AddFS(files), zw.Close()); err != nil {
		t.Fatal(err)
	}
	found, err := Peek(io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())), MaxBytes, func(name string, _ bool) (int64, bool) {
		return map[string]int64{".json": maxHeldBytes}[path.Ext(name)], true
	})
	if err != nil || !found.Has("src/index.ts") || string(found.Read("top.json")) != "{}" {
		t.Errorf("the code or the manifest was not found (%v)", err)
	}
}

func TestPeekGivesUpOnAZipWhoseEntriesOverlap(t *testing.T) {
	var packed bytes.Buffer
	zw := zip.NewWriter(&packed)
	if err := errors.Join(zw.AddFS(fstest.MapFS{"a": {}, "b": {}, "c": {}}), zw.Close()); err != nil {
		t.Fatal(err)
	}
	// Each record of the directory claims half of the archive.
	for _, record := range bytes.Split(packed.Bytes(), []byte("PK\x01\x02"))[1:] {
		binary.LittleEndian.PutUint32(record[16:], uint32(packed.Len()/2))
	}
	src := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
	if _, err := Peek(src, MaxBytes, func(string, bool) (int64, bool) { return 0, true }); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
}
