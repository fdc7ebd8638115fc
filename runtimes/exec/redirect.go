package exec

import (
	"net/http"
	"regexp"
	"strings"

	"simmer.dev/simmer/api"
)

// rooted matches a path from the root. A browser takes one with two slashes, of either kind, for a host.
var rooted = regexp.MustCompile(`^/($|[^/\\])`)

// underPrefix returns a redirect's location with the prefix that was taken off the request's path.
// A server that knows nothing of the prefix means its own root by "/".
func underPrefix(location string, request *http.Request) string {
	prefix := strings.TrimRight(request.Header.Get(api.HeaderForwardedPrefix), "/")
	if !rooted.MatchString(prefix) {
		return location
	}
	for _, origin := range []string{"", "http://" + request.Host, "https://" + request.Host} {
		target, ok := strings.CutPrefix(location, origin)
		if !ok || !rooted.MatchString(target) {
			continue
		}
		if rest, has := strings.CutPrefix(target, prefix); has && (rest == "" || strings.ContainsAny(rest[:1], "/?#")) {
			return location
		}
		return origin + prefix + target
	}
	return location
}
