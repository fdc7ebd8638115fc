package program

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// helperDepth takes in bin/ and lib/, and spares the load a walk through vendored trees.
const helperDepth = 2

// normalizeHelpers normalizes the programs that the entry point may run or source.
func normalizeHelpers(dir string, depth int) {
	// What cannot be read or normalized may well never be run.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type().IsRegular() && !strings.Contains(entry.Name()+".", ".so."): // A library needs no execute bit.
			if Is(path) {
				_ = normalize(path)
			}
		case entry.IsDir() && depth > 1:
			normalizeHelpers(path, depth-1)
		}
	}
}

// normalize undoes what Windows and archivers do to a program: a BOM, CRLF and a lost
// execute bit.
func normalize(path string) error {
	head, err := readHead(path)
	if err != nil {
		return err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()

	// Only the first line counts, since a script may carry binary data after its text.
	line, _, _ := bytes.Cut(head, []byte("\n"))
	crlf := bytes.HasSuffix(line, []byte("\r"))
	if !bytes.ContainsRune(head, 0) && (crlf || bytes.HasPrefix(head, []byte(bom))) {
		text, err := io.ReadAll(f)
		if err != nil {
			return err
		}
		text = bytes.TrimPrefix(text, []byte(bom))
		if crlf {
			text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		}
		return replace(path, bytes.NewReader(text))
	}
	info, err := f.Stat()
	if err != nil || info.Mode()&0o111 == 0o111 || f.Chmod(0o755) == nil {
		return err
	}
	return replace(path, f)
}

// replace makes path an executable with that content. The file may belong to the
// fetcher's user, but anyone may write in its folder.
func replace(path string, content io.Reader) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".normalize")
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	err = errors.Join(err, f.Chmod(0o755), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
