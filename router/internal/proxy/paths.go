package proxy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// escapedPath returns the path as it was sent, but with the bytes escaped that
// should have been. URL.EscapedPath would escape such a path afresh, and so turn
// its "%2F" into a slash.
func escapedPath(u *url.URL) string {
	if u.RawPath == "" {
		return u.EscapedPath()
	}
	var path strings.Builder
	for _, b := range []byte(u.RawPath) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&path, "%%%02X", b)
		} else {
			path.WriteByte(b)
		}
	}
	return path.String()
}

// segments splits an unescaped path as the most lenient of servers would: at
// either slash, skipping empty segments, and without ";parameters".
func segments(path string) []string {
	var found []string
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		if segment != "" {
			found = append(found, segment)
		}
	}
	return found
}

func hasDotSegment(path string) bool {
	return strings.Contains(path, ".") &&
		slices.ContainsFunc(segments(path), func(segment string) bool { return segment == "." || segment == ".." })
}

// isControlPath reports whether a runtime could take an escaped path for
// Fission's /specialize or /v2/specialize. Several would then load other code.
func isControlPath(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	if err != nil {
		return true
	}
	// A server may parse the path again once it has unescaped it, or hand it to C.
	if end := strings.IndexAny(path, "?#\x00"); end >= 0 {
		path = path[:end]
	}
	parts := segments(path)
	// A URL parser takes what follows "//" for a host.
	return isSpecialize(parts) || strings.HasPrefix(path, "//") && len(parts) > 1 && isSpecialize(parts[1:])
}

func isSpecialize(parts []string) bool {
	is := func(segment, name string) bool { return strings.EqualFold(strings.TrimSpace(segment), name) }
	if len(parts) == 2 && is(parts[0], "v2") {
		parts = parts[1:]
	}
	if len(parts) != 1 {
		return false
	}
	// Spring matches a path with any extension.
	name, _, _ := strings.Cut(parts[0], ".")
	return is(name, "specialize")
}
