package loader

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
)

func TestExecLoaderIsCopiedOnceFromBesideTheFetcher(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	volume, err := os.OpenRoot(t.TempDir())
	check(err)
	defer volume.Close()
	if err := install(t.Context(), volume, api.RuntimeExec); err == nil || !strings.Contains(err.Error(), "image lacks") {
		t.Fatalf("got %v, want to hear that the image lacks the loader", err)
	}

	self, err := os.Executable()
	check(err)
	original := filepath.Join(filepath.Dir(self), runtimes.ExecProgram)
	defer os.Remove(original)
	for _, content := range []string{"first", "second"} {
		check(os.WriteFile(original, []byte(content), 0o600))
		check(install(t.Context(), volume, api.RuntimeExec))
	}
	copied := runtimes.Command(api.RuntimeExec, loaderDir)[0]
	content, err := volume.ReadFile(copied)
	check(err)
	info, err := volume.Stat(copied)
	check(err)
	if string(content) != "first" || info.Mode() != 0o755 {
		t.Errorf("got %q with the mode %v, want the first copy, for anyone to run", content, info.Mode())
	}
}
