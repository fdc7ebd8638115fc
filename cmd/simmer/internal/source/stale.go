package source

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// warnOfShadowedSource names a compiled file that is older than its source, since the
// function runs that file, and an edit would otherwise have no effect and no sign.
func (t *tree) warnOfShadowedSource() {
	var program string
	if t.files[runtimes.StepGo] != nil {
		if project, err := prepare.Unpacked(t); err == nil {
			program = project.Program()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		var compiled string
		switch {
		case strings.Contains(name, runtimes.NodeModules+"/"):
		case path.Ext(name) == ".go":
			compiled = program
		case prepare.IsTypeScript(name):
			compiled = prepare.Twin(name)
		}
		// A checkout writes both within a moment.
		if info := t.files[compiled]; info != nil && t.files[name].ModTime().Sub(info.ModTime()) > time.Second {
			t.warnings = append(t.warnings, fmt.Sprintf("%s is older than %s, and runs in its place; to have the source compiled, remove %[1]s or list it in %[3]s",
				compiled, name, ignoreFile))
			return
		}
	}
}
