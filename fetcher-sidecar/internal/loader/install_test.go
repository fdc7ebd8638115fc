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
	runtime, _ := runtimes.Lookup(api.RuntimeExec)
	if err := install(t.Context(), volume, runtime); err == nil || !strings.Contains(err.Error(), "image lacks") {
		t.Fatalf("got %v, want to hear that the image lacks the loader", err)
	}

	self, err := os.Executable()
	check(err)
	original := filepath.Join(filepath.Dir(self), runtime.Main)
	defer os.Remove(original)
	for _, content := range []string{"first", "second"} {
		check(os.WriteFile(original, []byte(content), 0o600))
		check(install(t.Context(), volume, runtime))
	}
	copied := runtime.Command(loaderDir)[0]
	content, err := volume.ReadFile(copied)
	check(err)
	info, err := volume.Stat(copied)
	check(err)
	if string(content) != "first" || info.Mode() != 0o755 {
		t.Errorf("got %q with the mode %v, want the first copy, for anyone to run", content, info.Mode())
	}
}
