package function_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestManifestHoldsLargeTextAsAnArchive(t *testing.T) {
	f, code := commandtest.New(t), strings.Repeat("x = 1\n", 50_000)
	f.Write("hello.py", code)
	packed := f.Run(0, "fn create hello --env python --code hello.py --dry-run=client -o yaml").AppliedFunction().Spec.Source.Archive
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	f.Must(err)
	if got, err := fs.ReadFile(files, "hello.py"); string(got) != code {
		t.Errorf("the manifest holds %d of the code's %d bytes (%v)", len(got), len(code), err)
	}

	f.Run(0, commandtest.CreateHello)
	if commandtest.Stored[v1alpha1.Function](f, "hello").Spec.Source.Files["hello.py"] != code {
		t.Error("a function that is created directly does not hold the text")
	}
	f.Run(0, "fn update hello --handler other --dry-run=client -o yaml").Says("add --server-side")
}

func TestCodeThatNoManifestHoldsIsSentWithNoChangeToTheSpec(t *testing.T) {
	f, store := newUploadFixture(t)
	f.Write("big/model.bin", commandtest.RandomBytes(250_000))
	fn := f.Run(0, createLarge+" --dry-run=client -o yaml").Says("'simmer function update big --code big'").AppliedFunction()
	fn.Namespace = commandtest.Namespace
	f.Must(f.Store.Create(t.Context(), fn))
	f.Run(0, "fn update big --code big").Prints("function.simmer.dev/big unchanged")
	store.wantUploads(f, 1)
}
