package origintest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"simmer.dev/simmer/internal/testutil/checkout"
)

// Installed returns the path of something that test/tools/install apps has put in .dev.
func Installed(name string) string { return checkout.Path(filepath.Join(".dev", name)) }

// A ToolIndex serves the real uv to pip below /simple/, and the real pnpm, yarn and TypeScript to
// npm below /npm/. It also has the packages dial and linter, which export their own version.
type ToolIndex struct {
	http.ServeMux
	t testing.TB

	mu sync.Mutex
	// wheels has each package's files by name, manifests its versions' manifests, and files all that those name.
	wheels    map[string][]string
	manifests map[string][]map[string]any
	files     map[string][]byte
}

// NewToolIndex returns an index with version 1.0.0 of dial and linter.
func NewToolIndex(t testing.TB) *ToolIndex {
	t.Helper()
	x := &ToolIndex{t: t, wheels: map[string][]string{}, manifests: map[string][]map[string]any{}, files: map[string][]byte{}}
	x.Release("dial", "1.0.0")
	x.Release("linter", "1.0.0")
	x.addWheel("uv", "0.12.21", uvWheel(t))
	tarballs, _ := filepath.Glob(Installed("build-tools/*.tgz")) // The pattern is valid.
	for _, tarball := range tarballs {
		x.addTarball(read(t, filepath.Join(tarball[:strings.LastIndex(tarball, "-")], "package.json")), read(t, tarball))
	}
	x.HandleFunc("/simple/{name}/", x.serveWheels)
	x.HandleFunc("/npm/{name...}", x.serveManifests)
	x.HandleFunc("/files/{name}", func(w http.ResponseWriter, r *http.Request) {
		x.mu.Lock()
		content := x.files[r.PathValue("name")]
		x.mu.Unlock()
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		w.Write(content)
	})
	return x
}

// Release publishes a version of a package, for Python and for Node.js.
func (x *ToolIndex) Release(name, version string) {
	x.t.Helper()
	files := wheelRecords(name, version)
	files[name+".py"] = fmt.Sprintf("version = %q\n", version)
	x.addWheel(name, version, Zip(x.t, files))
	manifest := fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)
	x.addTarball([]byte(manifest), TarGzip(x.t, Files{"package/package.json": manifest, "package/index.js": fmt.Sprintf("exports.version = %q;", version)}))
}

func wheelRecords(name, version string) Files {
	info := name + "-" + version + ".dist-info/"
	return Files{
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   fmt.Sprintf("%s.py,,\n%[2]sMETADATA,,\n%[2]sWHEEL,,\n%[2]sRECORD,,\n", name, info),
	}
}

// uvWheel packs the program as its makers do, but without compression, which would take seconds.
func uvWheel(t testing.TB) []byte {
	t.Helper()
	files := wheelRecords("uv", "0.12.21")
	files["uv-0.12.21.data/scripts/uv"] = string(read(t, Installed("bin/uv")))
	var wheel bytes.Buffer
	zw := zip.NewWriter(&wheel)
	for name, content := range files {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		w, err := zw.CreateHeader(header)
		must(t, err)
		_, err = w.Write([]byte(content))
		must(t, err)
	}
	must(t, zw.Close())
	return wheel.Bytes()
}

func (x *ToolIndex) addWheel(name, version string, wheel []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	file := name + "-" + version + "-py3-none-any.whl"
	x.wheels[name], x.files[file] = append(x.wheels[name], file), wheel
}

func (x *ToolIndex) addTarball(manifestText, tarball []byte) {
	x.t.Helper()
	var manifest map[string]any
	must(x.t, json.Unmarshal(manifestText, &manifest))
	x.mu.Lock()
	defer x.mu.Unlock()
	name := manifest["name"].(string)
	x.manifests[name], x.files[tarballName(manifest)] = append(x.manifests[name], manifest), tarball
}

func tarballName(manifest map[string]any) string {
	return fmt.Sprintf("%s-%s.tgz", filepath.Base(manifest["name"].(string)), manifest["version"])
}

func (x *ToolIndex) serveWheels(w http.ResponseWriter, r *http.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	w.Header().Set("Content-Type", "text/html")
	fmt.Fprint(w, "<!DOCTYPE html>")
	for _, file := range x.wheels[r.PathValue("name")] {
		fmt.Fprintf(w, `<a href="/files/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256(x.files[file]))
	}
}

func (x *ToolIndex) serveManifests(w http.ResponseWriter, r *http.Request) {
	x.mu.Lock()
	defer x.mu.Unlock()
	name := r.PathValue("name")
	if len(x.manifests[name]) == 0 {
		http.NotFound(w, r)
		return
	}
	versions, times, latest := map[string]any{}, map[string]string{}, ""
	for _, manifest := range x.manifests[name] {
		sum := sha512.Sum512(x.files[tarballName(manifest)])
		manifest["dist"] = map[string]string{
			"tarball": "http://" + r.Host + "/files/" + tarballName(manifest), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		latest = manifest["version"].(string)
		versions[latest], times[latest] = manifest, "2020-01-01T00:00:00Z" // Some managers shun a new release.
	}
	w.Header().Set("Content-Type", "application/json")
	// The client may have left.
	_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "dist-tags": map[string]string{"latest": latest}, "versions": versions, "time": times})
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v; run test/tools/install apps", err)
	}
	return content
}
