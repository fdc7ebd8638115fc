package prepare

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"simmer.dev/simmer/runtimes"
)

// programNames are those by which the exec loader finds a script, less the extension.
var programNames = []string{"main", "handler", "index", "run", "bootstrap"}

func (p Project) goSteps() []string {
	if !p.IsGo() || p.Program() != "" {
		return nil
	}
	return []string{runtimes.StepGo}
}

// IsGo reports whether the project is a Go module, with its source.
func (p Project) IsGo() bool {
	return p.files.Has(runtimes.StepGo) && p.hasOwn(func(name string) bool { return path.Ext(name) == ".go" })
}

// Program returns a file at the top that is ready to run, and so leaves nothing to compile: a
// Linux binary, or a script with an entry point's name. It returns "" if there is none.
func (p Project) Program() string {
	for _, name := range slices.Sorted(p.own()) {
		start := p.files.Read(name)
		isShell := path.Ext(name) == ".sh" || bytes.HasPrefix(start, []byte("#!")) || bytes.HasPrefix(start, []byte("\ufeff#"))
		if !strings.Contains(name, "/") && (bytes.HasPrefix(start, []byte(elfMagic)) || isShell && slices.Contains(programNames, stem(name))) {
			return name
		}
	}
	return ""
}
