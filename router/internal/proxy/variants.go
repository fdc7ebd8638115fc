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
func (c *call) checkVariants(matched *routes.Route) ([]routes.Match, *failure) {
	variants, err := c.variantsOf(matched)
	if err != nil {
		return nil, guardedPath
	}
	var matches []routes.Match
	for _, v := range variants {
		match := c.matchPath(v.method, v.path)
		other := match.Route
		if match.Undecided != nil || other != nil && other.Spec.Auth != nil && other.SharesFunction(matched) && !c.isException(matched, other) {
			return nil, guardedPath
		}
		matches = append(matches, match)
	}
	return matches, nil
}

// A variant is a method and an escaped path that a server may take a call for.
type variant struct{ method, path string }

// variantsOf returns none if matched has auth, or names the call's very path. It fails if the caller leaves.
func (c *call) variantsOf(matched *routes.Route) (variants []variant, err error) {
	if matched.Spec.Auth != nil || matched.Spec.Path == c.path {
		return nil, nil
	}
	var paths []string
	if !isNormalized(c.path) {
		paths = normalize(c.path)
	}
	if table := c.Directory.Routes(); table.HasMixedCase(matched.Namespace) {
		cases, err := table.CaseVariants(c.r.Context(), matched, segments(unescape(c.path)))
		if err != nil {
			return nil, err
		}
		for _, cased := range cases {
			paths = append(paths, joinSegments(cased)...)
		}
	}
	for _, path := range paths {
		variants = append(variants, variant{c.r.Method, path})
	}
	// Frameworks answer HEAD by running the handler for GET.
	if c.r.Method == http.MethodHead {
		for _, path := range append(paths, c.path) {
			variants = append(variants, variant{http.MethodGet, path})
		}
	}
	return variants, nil
}

// isException reports whether matched opens a part of a guarded route's paths, and the call is in that part.
func (c *call) isException(matched, guarded *routes.Route) bool {
	return guarded.Covers(matched) && c.isWithin(matched)
}

// isWithin reports whether the call is matched's however a server splits its path. Its case and
// final slash are then matched's own.
func (c *call) isWithin(matched *routes.Route) bool {
	path := normalize(c.path)[0]
	if path != "/" && strings.HasSuffix(c.path, "/") {
		path += "/"
	}
	other := c.matchPath(c.r.Method, path).Route
	// The table may have changed, and with it the pointer.
	return other != nil && other.Namespace == matched.Namespace && other.Name == matched.Name
}

// isNormalized reports whether every server reads an escaped path in the same way.
func isNormalized(path string) bool {
	return path == "/" ||
		!strings.ContainsAny(path, "%;") && !strings.Contains(path, "//") && !strings.HasSuffix(path, "/") && path == strings.ToLower(path)
}

// normalize returns the escaped paths that a server may take one for. Express, for one, ignores
// case and a final slash. The first keeps the case, and has no final slash.
func normalize(escaped string) []string {
	path := unescape(escaped)
	var paths []string
	for _, cased := range slices.Compact([]string{path, strings.ToLower(path)}) {
		paths = append(paths, joinSegments(segments(cased))...)
	}
	return paths
}

// joinSegments returns the escaped path of some segments, without a final slash and with one.
func joinSegments(segments []string) []string {
	path := (&url.URL{Path: "/" + strings.Join(segments, "/")}).EscapedPath()
	return []string{path, path + "/"}
}

func unescape(escaped string) string {
	path, _ := url.PathUnescape(escaped) // net/http has refused any request with a bad escape.
	return path
}
