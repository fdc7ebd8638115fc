package scaffold

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoFileIsOverwritten(t *testing.T) {
	for existing, wantFiles := range map[string]int{"README.md": 4, "test_main.py": 1} {
		dir := t.TempDir()
		path := filepath.Join(dir, existing)
		if err := os.WriteFile(path, []byte("mine"), 0o644); err != nil {
			t.Fatal(err)
		}
		written, err := Write(dir, "hello", "python")
		if len(written) != wantFiles-1 || len(written) == 0 && !strings.Contains(err.Error(), "already has "+existing) {
			t.Errorf("beside %s: wrote %q, %v", existing, written, err)
		}
		content, readErr := os.ReadFile(path)
		entries, listErr := os.ReadDir(dir)
		if err := errors.Join(readErr, listErr); err != nil || string(content) != "mine" || len(entries) != wantFiles {
			t.Errorf("%s holds %q, and the folder %v (%v)", existing, content, entries, err)
		}
	}
}
