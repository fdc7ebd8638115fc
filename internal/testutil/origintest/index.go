package origintest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// The native modules declare what they use of their interpreters' stable ABIs, so
// that they need no headers. Each exports answer = 42.
const (
	pythonModule = `
struct { long count; void *type, *init; long index; void *copy; const char *name, *doc; long size; void *rest[5]; }
	definition = {.count = 1L << 30, .name = "_answer", .size = -1};
void *PyModule_Create2(void *, int);
int PyModule_AddIntConstant(void *, const char *, long);
void *PyInit__answer(void) {
	void *module = PyModule_Create2(&definition, 3);
	PyModule_AddIntConstant(module, "answer", 42);
	return module;
}`
	nodeModule = `
int napi_create_int32(void *, int, void **), napi_set_named_property(void *, void *, const char *, void *);
void *napi_register_module_v1(void *env, void *exports) {
	void *answer;
	napi_create_int32(env, 42, &answer);
	napi_set_named_property(env, exports, "answer", answer);
	return exports;
}`
)

// An Index serves the package oracle 1.0.0, which has a native module, to pip
// below /simple/ and to npm below /npm/.
type Index struct {
	http.ServeMux
	// Wheels counts pip's downloads.
	Wheels atomic.Int32
}

// NewIndex compiles the packages.
func NewIndex(t testing.TB) *Index {
	t.Helper()
	const wheelName = "oracle-1.0.0-py3-none-any.whl"
	wheel := Zip(t, Files{
		"oracle.py":                       "from _answer import answer\n",
		"_answer.abi3.so":                 compile(t, pythonModule),
		"oracle-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: oracle\nVersion: 1.0.0\n",
		"oracle-1.0.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"oracle-1.0.0.dist-info/RECORD":   "",
	})
	tarball := TarGzip(t, Files{
		"package/package.json": `{"name": "oracle", "version": "1.0.0"}`,
		"package/index.js":     `exports.answer = require("./answer.node").answer;`,
		"package/answer.node":  NodeModule(t),
	})
	index := &Index{}
	index.HandleFunc("/simple/oracle/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheelName)
	})
	index.HandleFunc("/"+wheelName, func(w http.ResponseWriter, _ *http.Request) {
		index.Wheels.Add(1)
		w.Write(wheel)
	})
	index.HandleFunc("/npm/oracle", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": "oracle", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "oracle", "version": "1.0.0", "dist": {"tarball": "http://%s/npm/oracle.tgz"}}}}`, r.Host)
	})
	index.HandleFunc("/npm/oracle.tgz", func(w http.ResponseWriter, _ *http.Request) { w.Write(tarball) })
	return index
}

// NodeModule compiles a native module that any Node.js on this machine's kind of system loads.
func NodeModule(t testing.TB) string {
	t.Helper()
	return compile(t, nodeModule)
}

func compile(t testing.TB, source string) string {
	t.Helper()
	library := filepath.Join(t.TempDir(), "module.so")
	cmd := exec.Command("gcc", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-x", "c", "-o", library, "-")
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	compiled, err := os.ReadFile(library)
	must(t, err)
	return string(compiled)
}
