package source

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/unicode/norm"

	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// ignoreFile lists, by the rules of .gitignore, what to leave out of its folder.
const ignoreFile = ".simmerignore"

// windowsPath matches a backslash that escapes nothing, and so was meant as a separator.
var windowsPath = regexp.MustCompile(`^[^#].*\\([\pL\pN._]|$)`)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ignored decides what is left out. It composes accents, which macOS may store apart.
type ignored struct{ rules *gitignore.Matcher }

func newIgnored() ignored { return ignored{gitignore.New("")} }

// load adds the rules of a folder, if it has any. One that cannot be used is an
// error, since it may have been there to keep a secret out.
func (i ignored) load(disk fs.FS, folder string) error {
	name := path.Join(folder, ignoreFile)
	data, err := fs.ReadFile(disk, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err = charset.Decode(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	text := lineEndings.Replace(string(data))
	for n, line := range strings.Split(text, "\n") {
		if strings.ContainsAny(line, "\x00\ufffd") {
			return fmt.Errorf("%s, line %d: %q is no file's name; save the file as UTF-8", name, n+1, line)
		}
		if windowsPath.MatchString(line) {
			return fmt.Errorf("%s, line %d: %s has a backslash; separate folders with /", name, n+1, line)
		}
	}
	if folder == "." {
		folder = ""
	}
	i.rules.AddPatterns([]byte(norm.NFC.String(text)), norm.NFC.String(folder))
	if errs := i.rules.Errors(); len(errs) > 0 {
		return fmt.Errorf("%s, line %d: %s is not a pattern (%s); write it as in a .gitignore", name, errs[0].Line, errs[0].Pattern, errs[0].Message)
	}
	return nil
}

func (i ignored) has(disk fs.FS, name string, isDir bool) bool {
	return isToolFile(path.Base(name)) || i.rules.MatchPath(norm.NFC.String(name), isDir) || isDir && isToolFolder(disk, name)
}

// isToolFolder reports whether a folder is a cache that its own name does not give away, or a virtual environment.
func isToolFolder(disk fs.FS, name string) bool {
	if path.Base(name) == ".cache" && path.Base(path.Dir(name)) == runtimes.NodeModules || name == ".next/cache" || name == ".yarn/unplugged" {
		return true
	}
	if strings.Contains(name, "/") {
		return false
	}
	_, err := fs.Stat(disk, path.Join(name, "pyvenv.cfg"))
	return err == nil
}

// isToolFile reports whether a file or folder belongs to a tool, not to the function.
func isToolFile(base string) bool {
	switch base {
	case ignoreFile, ".git", ".hg", ".svn", ".idea", ".vscode",
		".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini",
		"__pycache__", ".venv", ".tox", ".nox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis",
		".pnpm-store", ".turbo", ".parcel-cache", ".eslintcache":
		return true
	}
	// With a .tsbuildinfo, tsc would take it that the output which was left out is there.
	return strings.HasSuffix(base, ".tsbuildinfo") || strings.HasPrefix(base, "._") || strings.HasPrefix(base, ".#") ||
		strings.HasSuffix(base, ".swp") || strings.HasSuffix(base, "~")
}
