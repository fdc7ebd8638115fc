package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const timeout = 30 * time.Second

func write(dir, name, content string) error {
	path := filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func saveByRename(dir, name, content string) error {
	return errors.Join(write(dir, name+".tmp", content), os.Rename(filepath.Join(dir, name+".tmp"), filepath.Join(dir, name)))
}

func expectChange(t *testing.T, changed <-chan struct{}, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-changed:
	case <-time.After(timeout):
		t.Fatalf("no change was reported after %s", what)
	}
}

func TestEventsShowEachKindOfChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	changed := changes(t.Context(), dir, time.Hour)
	expectChange(t, changed, "a new file", write(dir, "main.py", "1"))
	expectChange(t, changed, "a write of the same size", write(dir, "main.py", "2"))
	expectChange(t, changed, "a save by rename", saveByRename(dir, "main.py", "3"))
	expectChange(t, changed, "new folders", write(dir, "a/b/lib.py", "1"))
	expectChange(t, changed, "a write in a new folder", write(dir, "a/b/lib.py", "2"))
	expectChange(t, changed, "a change of mode", os.Chmod(filepath.Join(dir, "main.py"), 0o755))
	expectChange(t, changed, "a rule that leaves a file out", write(dir, ".simmerignore", "a/"))
	expectChange(t, changed, "a broken rule", write(dir, ".simmerignore", `a\b`))
	expectChange(t, changed, "a mended rule", write(dir, ".simmerignore", ""))
	expectChange(t, changed, "a removal", os.RemoveAll(filepath.Join(dir, "a")))
}

func TestLoneFileIsFollowedAcrossRenames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	changed := changes(t.Context(), filepath.Join(dir, "hello.py"), time.Hour)
	for _, content := range []string{"1", "2", "3"} {
		expectChange(t, changed, "a save by rename", saveByRename(dir, "hello.py", content))
	}
}

func TestPollingFindsWhatSendsNoEvent(t *testing.T) {
	t.Parallel()
	target, link := t.TempDir(), filepath.Join(t.TempDir(), "hello.py")
	if err := os.Symlink(filepath.Join(target, "real.py"), link); err != nil {
		t.Fatal(err)
	}
	changed := changes(t.Context(), link, time.Millisecond)
	expectChange(t, changed, "a write to the link's target", write(target, "real.py", "1"))
}

func TestWhatIsNotSourceIsNoChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := errors.Join(write(dir, "main.py", "1"), write(dir, ".simmerignore", "*.log\nbuild/\n")); err != nil {
		t.Fatal(err)
	}
	w := &watcher{location: dir}
	before := w.scan(t.Context())
	for _, name := range []string{"__pycache__/main.pyc", ".main.py.swp", "main.py~", ".git/index", "logs/out.log", "build/a.py"} {
		if err := write(dir, name, "x"); err != nil || w.scan(t.Context()) != before {
			t.Errorf("%s counts as a change (%v)", name, err)
		}
	}
}
