package migrate

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxScanBytes is above any file that a person wrote.
const maxScanBytes = 1 << 20

// A hazard is text that works under Fission, and may not under Simmer.
type hazard struct {
	pattern *regexp.Regexp
	remedy  string
}

var codeHazards = []hazard{
	{
		regexp.MustCompile(`\brouter(-internal)?\.fission[\w-]*|//router(-internal)?(\.[\w-]+\.svc|[:/"'\s])`),
		"names Fission's router; Simmer's is simmer-router.simmer-system",
	},
	{regexp.MustCompile(`/fission-function/`), "calls a function by Fission's internal path; give that function an internal Route, and call it"},
	{regexp.MustCompile(`/etc/podinfo\b`), "reads /etc/podinfo; add a downward API volume there to the pool"},
}

var buildHazards = []hazard{{
	regexp.MustCompile(`(?m)^[^#\n]*\b(sudo |apk\b.* add|(apt|apt-get|yum|dnf|microdnf|zypper)\b.* (install|update)|npm (i|install)\b.* (-g|--global)\b)`),
	"needs root, which a build does not have; put the packages in the builder's image, or set build.securityContext",
}}

// scanCode names the hazards in code. Its build scripts matter only if it is built.
func scanCode(d *document, code fs.FS, built bool) error {
	return eachText(code, func(name, text string) {
		scanText(d, name, text, codeHazards)
		if built && (path.Ext(name) == ".sh" || strings.HasPrefix(text, "#!")) {
			scanText(d, name, text, buildHazards)
		}
	})
}

// eachText visits the files of code that its author may have written.
func eachText(code fs.FS, visit func(name, text string)) error {
	return fs.WalkDir(code, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{"node_modules", ".git", "__MACOSX"}, entry.Name()) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxScanBytes || path.Ext(name) == ".md" {
			return err
		}
		content, err := fs.ReadFile(code, name)
		if err != nil || bytes.IndexByte(content, 0) >= 0 {
			return err
		}
		visit(name, string(content))
		return nil
	})
}

// scanText reports where text first has each hazard. It never quotes the text,
// which may hold a password.
func scanText(d *document, name, text string, hazards []hazard) {
	for _, hazard := range hazards {
		at := hazard.pattern.FindStringIndex(text)
		if at == nil {
			continue
		}
		place := name
		if strings.Contains(text, "\n") {
			place = fmt.Sprintf("%s:%d", name, 1+strings.Count(text[:at[0]], "\n"))
		}
		d.report(Check, "", "%s %s", place, hazard.remedy)
	}
}
