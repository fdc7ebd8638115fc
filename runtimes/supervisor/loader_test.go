package supervisor

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDistrolessNodeIsFoundAndPutOnPath(t *testing.T) {
	defer func(dir string) { distrolessDir = dir }(distrolessDir)
	distrolessDir = t.TempDir()
	want, empty := filepath.Join(distrolessDir, "node"), t.TempDir()
	if err := os.WriteFile(want, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", empty)
	if got, err := findInterpreter("node"); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if got, want := os.Getenv("PATH"), empty+":"+distrolessDir; got != want {
		t.Errorf("PATH is %q, want %q", got, want)
	}
}
