package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestPeekGivesUpOnAZipThatRepeatsALargeFile(t *testing.T) {
	var packed bytes.Buffer
	zw := zip.NewWriter(&packed)
	for range 5 {
		w, err := zw.Create("requirements.txt")
		if err == nil {
			_, err = w.Write(make([]byte, maxPeekBytes))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := zw.Close(); err != nil {
		t.Fatal(err)
	}
	src := io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))
	if _, err := Peek(src, 4*maxPeekBytes, "requirements.txt"); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
	if found, err := Peek(src, 5*maxPeekBytes, "requirements.txt"); err != nil || len(found["requirements.txt"]) != maxPeekBytes {
		t.Errorf("within the limit, got %d files and %v", len(found), err)
	}
}
