package command

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
)

// applicable returns the Function in a printed manifest, which kubectl apply must be able to copy into its annotation.
func (r result) applicable() *v1alpha1.Function {
	r.Helper()
	var fn v1alpha1.Function
	copied, err := yaml.YAMLToJSON([]byte(r.stdout))
	if err != nil || yaml.Unmarshal(copied, &fn) != nil || len(copied) > apivalidation.TotalAnnotationSizeLimitB-1<<10 {
		r.Fatalf("the manifest has %d bytes as JSON (%v)", len(copied), err)
	}
	return &fn
}

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

func TestManifestHoldsLargeTextAsAnArchive(t *testing.T) {
	f, code := newFixture(t), strings.Repeat("x = 1\n", 50_000)
	f.write("hello.py", code)
	packed := f.run(0, "fn create hello --env python --code hello.py --dry-run=client -o yaml").applicable().Spec.Source.Archive
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	f.must(err)
	if got, err := fs.ReadFile(files, "hello.py"); string(got) != code {
		t.Errorf("the manifest holds %d of the code's %d bytes (%v)", len(got), len(code), err)
	}

	f.run(0, createHello)
	if stored[v1alpha1.Function](f, "hello").Spec.Source.Files["hello.py"] != code {
		t.Error("a function that is created directly does not hold the text")
	}
	f.run(0, "fn update hello --handler other --dry-run=client -o yaml").says("add --server-side")
}

func TestCodeThatNoManifestHoldsIsSentWithNoChangeToTheSpec(t *testing.T) {
	f, store := newUploadFixture(t)
	f.write("big/model.bin", noise(250_000))
	fn := f.run(0, createLarge+" --dry-run=client -o yaml").says("'simmer function update big --code big'").applicable()
	fn.Namespace = namespace
	f.must(f.store.Create(t.Context(), fn))
	f.run(0, "fn update big --code big").prints("function.simmer.dev/big unchanged")
	store.wantUploads(f, 1)
}

func TestMigratePrintsWhatKubectlApplies(t *testing.T) {
	const specs = `{apiVersion: fission.io/v1, kind: Package, metadata: {name: p}, spec: {deployment: {literal: %s}}}
---
{apiVersion: fission.io/v1, kind: Function, metadata: {name: f}, spec: {environment: {name: e}, package: {packageref: {name: p}}}}`
	f := newFixture(t)
	for _, code := range []string{noise(250_000), strings.Repeat("a < b\n", 40_000)} {
		f.stdin = fmt.Sprintf(specs, base64.StdEncoding.EncodeToString([]byte(code)))
		upload := f.run(0, "migrate -f -").says("with --apply to send it").applicable().Spec.Source.Upload
		if upload == nil || upload.Size != int64(len(code)) || upload.FileName == "" {
			t.Errorf("the source is %+v, want the one file that Fission had", upload)
		}
	}
}
