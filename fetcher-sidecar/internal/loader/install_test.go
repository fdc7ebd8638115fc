package loader

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
)

func TestSupervisorIsCopiedOnceFromBesideTheFetcher(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	volume, err := os.OpenRoot(t.TempDir())
	check(err)
	defer volume.Close()
	runtime, _ := runtimes.Lookup(api.RuntimeExec)
	if err := install(t.Context(), volume, runtime); err == nil || !strings.Contains(err.Error(), "image lacks") {
		t.Fatalf("got %v, want to hear that the image lacks the supervisor", err)
	}

	self, err := os.Executable()
	check(err)
	original := filepath.Join(filepath.Dir(self), runtimes.Supervisor)
	defer os.Remove(original)
	for _, content := range []string{"first", "second"} {
		check(os.WriteFile(original, []byte(content), 0o600))
		check(install(t.Context(), volume, runtime))
	}
	content, err := volume.ReadFile(supervisorPath)
	check(err)
	info, err := volume.Stat(supervisorPath)
	check(err)
	if string(content) != "first" || info.Mode() != 0o755 {
		t.Errorf("got %q with the mode %v, want the first copy, for anyone to run", content, info.Mode())
	}
}
