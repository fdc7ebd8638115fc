package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/routes"
)

var guardedPath = &failure{api.ReasonPathRefused,
	"the function may take this request for one that needs authentication; use the spelling and a method of the route that guards it"}

// checkVariants refuses a call that an open route takes if it is, to a lenient server, one that
// another route to the same function authenticates. Otherwise it returns the matches of its variants.
func (c *call) checkVariants(taken *routes.Route) ([]routes.Match, *failure) {
	readings, err := c.otherReadings(taken)
	if err != nil {
		return nil, guardedPath
	}
	var matches []routes.Match
	for _, r := range readings {
		match := c.matchPath(r.method, r.path)
		other := match.Route
		if match.Undecided != nil || other != nil && other.Spec.Auth != nil && other.SharesFunction(taken) && !c.isException(taken, other) {
			return nil, guardedPath
		}
		matches = append(matches, match)
	}
	return matches, nil
}

// A reading is a method and an escaped path that a server may take a call for.
type reading struct{ method, path string }

// otherReadings returns none if taken has auth, or names the call's very path. It fails if the caller leaves.
func (c *call) otherReadings(taken *routes.Route) (readings []reading, err error) {
	if taken.Spec.Auth != nil || taken.Spec.Path == c.path {
		return nil, nil
	}
	var paths []string
	if !isPlain(c.path) {
		paths = plainSpellings(c.path)
	}
	if table := c.Directory.Routes(); table.HasCapitals(taken.Namespace) {
		cases, err := table.Capitalize(c.r.Context(), taken, segments(unescape(c.path)))
		if err != nil {
			return nil, err
		}
		for _, cased := range cases {
			paths = append(paths, spell(cased)...)
		}
	}
	for _, path := range paths {
		readings = append(readings, reading{c.r.Method, path})
	}
	// Frameworks answer HEAD by running the handler for GET.
	if c.r.Method == http.MethodHead {
		for _, path := range append(paths, c.path) {
			readings = append(readings, reading{http.MethodGet, path})
		}
	}
	return readings, nil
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
	path := unescape(escaped)
	var spellings []string
	for _, cased := range slices.Compact([]string{path, strings.ToLower(path)}) {
		spellings = append(spellings, spell(segments(cased))...)
	}
	return spellings
}

// spell returns the escaped path of some segments, without a final slash and with one.
func spell(segments []string) []string {
	plain := (&url.URL{Path: "/" + strings.Join(segments, "/")}).EscapedPath()
	return []string{plain, plain + "/"}
}

func unescape(escaped string) string {
	path, _ := url.PathUnescape(escaped) // net/http has refused any request with a bad escape.
	return path
}
