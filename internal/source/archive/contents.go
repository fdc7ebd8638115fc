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
	// Partial is true if there was no room for some of what lies below the top folder.
	Partial bool
}

// Has reports whether name, or the file to which it leads, is listed.
func (c *Contents) Has(name string) bool {
	_, listed := c.Files[c.Resolve(name)]
	return listed
}

// Read returns the start of the file to which name leads, or nil.
func (c *Contents) Read(name string) []byte { return c.Files[c.Resolve(name)] }

// Resolve returns name with its symlinks followed, or "" if they make a loop.
func (c *Contents) Resolve(name string) string {
	here, ahead := ".", strings.Split(name, "/")
	for hops := 0; len(ahead) > 0; {
		next := path.Join(here, ahead[0])
		ahead = ahead[1:]
		target, isLink := c.Links[next]
		switch {
		case !isLink:
			here = next
		case hops == maxLinkHops:
			return ""
		default:
			hops++
			ahead = append(strings.Split(target, "/"), ahead...)
		}
	}
	return here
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
