package migrate

import (
	"archive/zip"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"simmer.dev/simmer/api/v1alpha1"
)

// checkPythonSocket names the library for an entry point that has two parameters with no default.
func checkPythonSocket(d *document, spec *v1alpha1.FunctionSpec, p *codePackage) {
	module, function := pythonEntry(spec.Handler)
	module = strings.ReplaceAll(module, ".", "/")
	definition := regexp.MustCompile(`(?m)^\x{feff}?(async )?def +` + regexp.QuoteMeta(function) + `\s*\(\s*\w[^,=()]*,\s*\w[^=()]*\)`)
	isEntry := func(name, text string) bool {
		return (name == "" || name == module+".py" || name == module+"/__init__.py") && definition.MatchString(text)
	}
	if p.local.contains(isEntry) && !p.local.has("simple_websocket") {
		d.report(Check, "", "it takes WebSockets, for which the loader needs simple-websocket; Fission's image has another library, so add that one to the image or the source")
	}
}

// nodeSocket tells (ws, clients) from Fission's (context, callback).
var nodeSocket = regexp.MustCompile(`(?i)\(\s*(ws|(web)?socket|sock)\s*,\s*\w+\s*\)|\.on\(\s*["'\x60]message["'\x60]`)

func checkNodeSocket(d *document, _ *v1alpha1.FunctionSpec, p *codePackage) {
	usesSocket := func(name, text string) bool {
		return (name == "" || slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(name))) && nodeSocket.MatchString(text)
	}
	if p.local.contains(usesSocket) && !p.local.has("node_modules/ws") {
		d.report(Check, "", "it seems to take WebSockets, for which the loader needs ws; see that the image or the source has that package")
	}
}

// contains reports whether any text file matches. A lone file has no name, and code that
// is elsewhere, for which l is nil, has no files.
func (l *local) contains(matches func(name, text string) bool) (found bool) {
	if l != nil && l.shape == textFile {
		text, _ := os.ReadFile(l.path) // inspect has read it.
		return matches("", string(text))
	}
	l.withFiles(func(files fs.FS) {
		_ = eachText(files, func(name, text string) { found = found || matches(name, text) }) // inspect has reported any failure.
	})
	return found
}

// has reports whether the code has a file or a folder.
func (l *local) has(name string) (found bool) {
	l.withFiles(func(files fs.FS) {
		_, err := fs.Stat(files, name)
		found = err == nil
	})
	return found
}

// withFiles calls use if the code is a folder or a sound zip.
func (l *local) withFiles(use func(fs.FS)) {
	switch {
	case l == nil:
	case l.shape == folder:
		use(os.DirFS(l.path))
	case l.shape == zipFile:
		if files, err := zip.OpenReader(l.path); err == nil {
			defer files.Close()
			use(files)
		}
	}
}
