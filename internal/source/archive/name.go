package archive

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// Linux's limits on a path and on each part of it.
const (
	maxPathBytes = 4095
	maxPartBytes = 255
)

// cleanName turns an entry's name into a relative, slash-separated path, which
// is "." for the top folder.
func cleanName(raw string) (string, error) {
	name := path.Clean(normalizeName(raw))
	switch {
	case isAbsolute(name):
		return "", fmt.Errorf("%.200q is an absolute path; pack the source from inside its folder", raw)
	case name == ".." || strings.HasPrefix(name, "../"):
		return "", fmt.Errorf("%.200q leads out of the source's folder; pack the source from a folder that holds all of it", raw)
	case strings.ContainsRune(name, 0):
		return "", fmt.Errorf("%.200q has a NUL in its name; rename it", raw)
	case len(name) > maxPathBytes:
		return "", fmt.Errorf("the path that begins %.200q is longer than %d bytes; shorten it", raw, maxPathBytes)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > maxPartBytes {
			return "", fmt.Errorf("the name that begins %.200q is longer than %d bytes; shorten it", part, maxPartBytes)
		}
	}
	return name, nil
}

// normalizeName spells a path as code on Linux does. A name that is not UTF-8 is
// in code page 437, as the zip format has it. Accents are composed, because
// macOS stores them apart and finds the file either way, and Linux does not.
func normalizeName(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // Every byte has a character.
	}
	return norm.NFC.String(slashes(name))
}

// slashes undoes Windows' separators, which PowerShell and .NET write into zips.
func slashes(name string) string {
	return strings.ReplaceAll(name, `\`, "/")
}

// isAbsolute reports whether name starts with a slash or a drive, as in C:/.
func isAbsolute(name string) bool {
	return path.IsAbs(name) || len(name) >= 3 && name[1:3] == ":/"
}

// isOSMetadata reports whether name is something that a file manager adds unasked.
func isOSMetadata(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		switch part {
		case "__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini":
			return true
		}
	}
	return strings.HasPrefix(path.Base(name), "._")
}

// fileMode keeps only whether a file is executable, and lets anyone read it.
func fileMode(mode fs.FileMode) fs.FileMode {
	if mode&0o111 != 0 {
		return 0o755
	}
	return 0o644
}
