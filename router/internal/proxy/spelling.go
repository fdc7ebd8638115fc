package proxy

import (
	"net/url"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/routes"
)

var guardedPath = &failure{api.ReasonPathRefused, "the function may take this path for one that needs authentication; spell it as its route does"}

// evadesAuth reports whether a call that an open route takes is, to a lenient
// server, one that another route to the same function authenticates.
func (c *call) evadesAuth(taken *routes.Route) bool {
	if !c.hasOtherSpellings(taken) {
		return false
	}
	return slices.ContainsFunc(plainSpellings(c.path), func(path string) bool {
		match := c.matchPath(c.r.Method, path)
		other := match.Route
		return match.Undecided != nil || other != nil && other.Spec.Auth != nil && shareFunction(other, taken) && !c.isException(taken, other)
	})
}

// hasOtherSpellings reports whether taken is open, and a server may read the call's path as another.
func (c *call) hasOtherSpellings(taken *routes.Route) bool {
	return taken.Spec.Auth == nil && taken.Spec.Path != c.path && !isPlain(c.path)
}

// isException reports whether taken opens a part of a guarded route's paths, and the call is in that part.
func (c *call) isException(taken, guarded *routes.Route) bool {
	return guarded.Covers(taken) && c.isWithin(taken)
}

// isWithin reports whether the call is taken's however a server splits its path. Its case and
// final slash are then taken's own.
func (c *call) isWithin(taken *routes.Route) bool {
	path := plainSpellings(c.path)[0]
	if path != "/" && strings.HasSuffix(c.path, "/") {
		path += "/"
	}
	other := c.matchPath(c.r.Method, path).Route
	// The table may have changed, and with it the pointer.
	return other != nil && other.Namespace == taken.Namespace && other.Name == taken.Name
}

// isPlain reports whether every server reads an escaped path in the same way.
func isPlain(path string) bool {
	return path == "/" ||
		!strings.ContainsAny(path, "%;") && !strings.Contains(path, "//") && !strings.HasSuffix(path, "/") && path == strings.ToLower(path)
}

// plainSpellings returns the escaped paths that a server may take one for. Express, for one, ignores
// case and a final slash. The first keeps the case, and has no final slash.
func plainSpellings(escaped string) []string {
	path, _ := url.PathUnescape(escaped) // net/http has refused any request with a bad escape.
	var spellings []string
	for _, cased := range slices.Compact([]string{path, strings.ToLower(path)}) {
		plain := (&url.URL{Path: "/" + strings.Join(segments(cased), "/")}).EscapedPath()
		spellings = append(spellings, plain, plain+"/")
	}
	return spellings
}

func shareFunction(a, b *routes.Route) bool {
	theirs := b.Spec.Functions()
	return a.Namespace == b.Namespace && slices.ContainsFunc(a.Spec.Functions(), func(name string) bool { return slices.Contains(theirs, name) })
}
