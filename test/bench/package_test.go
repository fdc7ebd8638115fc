//go:build e2e

package bench

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/internal/harness"
)

const (
	packageBytes   = 50 << 20
	packageFiles   = 5000
	packageSamples = 7
)

// packageCode answers at once, or if it is asked, counts what was unpacked.
const packageCode = `import pathlib
def main(context):
    if "count" not in context.query:
        return "hi"
    sizes = [p.stat().st_size for p in pathlib.Path("lib").rglob("*.txt")]
    return f"{len(sizes)} {sum(sizes)}"
`

// BenchmarkLargePackage times a first call whose code comes from the store, under the fetcher's
// default limits. unzip has no limit, and its archive is on the disk already.
func BenchmarkLargePackage(b *testing.B) {
	h := newTidyHarness(b)
	// A pool that has given its last spare starts the next pod at once, beside the load.
	h.Pool("three", harness.Python, 3)
	h.Pool("one", harness.Python, 1)
	text := repositoryText(b)
	noise := make([]byte, len(text))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It cannot fail.
	// No tree is removed before the end, since that slows the writing of the next.
	scratch := b.TempDir()
	pods := 4
	settle := func(b *testing.B) { // Until the claimed pod is replaced, and the last sample's files are on the disk.
		awaitPods(h.For(b), pods)
		h.For(b).Run("sync")
		awaitIdleCores(b)
	}

	for _, kind := range []struct {
		name, title, pool string
		material          []byte
		bytes             int
	}{
		{"text", "50 MiB of source", "three", text, packageBytes},
		{"noise", "50 MiB that does not compress", "three", noise, packageBytes},
		{"zip", "145 MiB of source", "three", text, packageBytes * 29 / 10},
		{"lone-text", "50 MiB of source", "one", text, packageBytes},
		{"lone-noise", "50 MiB that does not compress", "one", noise, packageBytes},
	} {
		b.Run(kind.name, func(b *testing.B) {
			h := h.For(b)
			archive := filepath.Join(scratch, kind.name+".zip")
			unpacked := writePackage(b, archive, kind.material, kind.bytes)
			h.Simmer("function", "create", kind.name, "--env="+kind.pool, "--code="+archive, "--lazy")
			uploaded := h.NewFunction(kind.name, kind.pool, nil)
			h.Must(h.Refresh(uploaded))
			b.Logf("the zip has %.1f MiB, and unpacks to %.1f", float64(uploaded.Spec.Source.Upload.Size)/(1<<20), float64(unpacked)/(1<<20))

			var starts, unzips figures.Samples
			for i := range rounds(packageSamples) {
				name := kind.name + strconv.Itoa(i)
				h.Function(name, kind.pool, nil, func(f *v1alpha1.Function) {
					f.Spec.Source, f.Spec.Scaling.IdleTimeout = uploaded.Spec.Source, &metav1.Duration{Duration: time.Hour}
				})
				path := h.Route(name).Spec.Path
				settle(b)
				unzips.Time(func() { h.Run("unzip", "-q", archive, "-d", filepath.Join(scratch, name)) })
				settle(b)
				starts.Time(func() { h.Get(path) })
				pods++
				if got, want := h.Get(path+"?count"), fmt.Sprint(packageFiles, unpacked); got != want {
					b.Fatalf("the function counts %s files and bytes, want %s", got, want)
				}
			}
			b.Logf("cold starts %.0f ms, unzip %.0f ms", starts, unzips)
			record(b, figures.Figure{
				Measure: "Cold start, 5,000 files, " + kind.title + ", pool of " + kind.pool + ", p50", Unit: "ms", Samples: len(starts),
				Value: starts.Median(), Against: "unzip", Reference: unzips.Median(), AtMost: 1.25,
			})
		})
	}
}

// repositoryText returns real source code. A zip compresses each file alone, so reusing it gains nothing.
func repositoryText(b *testing.B) []byte {
	var text []byte
	for _, component := range []string{"api", "poolctl", "router", "triggers"} {
		tree := os.DirFS(filepath.Join("../..", component))
		must(b, fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") {
				return err
			}
			content, err := fs.ReadFile(tree, name)
			text = append(text, content...)
			return err
		}))
	}
	return text
}

// writePackage zips the function with about size bytes of material, and returns how many exactly.
// As in a folder of dependencies, most files are small, and ten share a folder that is four deep.
func writePackage(b *testing.B, path string, material []byte, size int) (written int) {
	file, err := os.Create(path)
	must(b, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	add := func(name string) io.Writer {
		w, err := archive.Create(name)
		must(b, err)
		return w
	}
	_, err = io.WriteString(add("main.py"), packageCode)
	must(b, err)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range packageFiles {
		length := min(int(random.ExpFloat64()*float64(size)/packageFiles), len(material)/2)
		start := random.IntN(len(material) - length)
		_, err := add(fmt.Sprintf("lib/package%d/src/module%d/file%d.txt", i/100, i/10%10, i%10)).Write(material[start : start+length])
		must(b, err)
		written += length
	}
	must(b, archive.Close())
	return written
}
