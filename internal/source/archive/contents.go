package archive

import (
	"path"
	"strings"
)

// Contents is what Peek found in a source, by paths from its top.
type Contents struct {
	// Files has as much of each file as was wanted, and Links each symlink's target.
	Files map[string][]byte
	Links map[string]string
	// Partial is true if there was no room for some of what was wanted.
	Partial bool
}

// Has reports whether name, or the file to which it leads, is listed.
func (c *Contents) Has(name string) bool {
	_, listed := c.Files[c.Resolve(name)]
	return listed
}

// Read returns the start of the file to which name leads, or nil.
func (c *Contents) Read(name string) []byte { return c.Files[c.Resolve(name)] }

// Resolve returns name with its symlinks followed. It returns "" if they make a loop, or a longer way than any real tree has.
func (c *Contents) Resolve(name string) string {
	const maxParts, maxWayBytes = 64, 1 << 10
	here := "."
	for range maxParts {
		if len(here)+len(name) > maxWayBytes {
			break
		}
		part, rest, _ := strings.Cut(name, "/")
		next := path.Join(here, part)
		if target, isLink := c.Links[next]; isLink {
			name = target + "/" + rest
		} else if here, name = next, rest; name == "" {
			return here
		}
	}
	return ""
}

// below takes off a folder that holds everything.
func (c *Contents) below(folder string) *Contents {
	if folder == "." {
		return c
	}
	return &Contents{Files: trimKeys(c.Files, folder+"/"), Links: trimKeys(c.Links, folder+"/"), Partial: c.Partial}
}

func trimKeys[V any](entries map[string]V, prefix string) map[string]V {
	trimmed := make(map[string]V, len(entries))
	for name, value := range entries {
		trimmed[strings.TrimPrefix(name, prefix)] = value
	}
	return trimmed
}
