package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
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
