package fetch

import (
	"net/http"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/source/prepare"
)

// confine lets requests go only to the Policies' hosts, and to registry if that is
// set, since sources.registries has judged it. It sits below the clients, and so sees
// redirects, a registry's token service, and layers that are stored elsewhere.
func (f *fetcher) confine(next http.RoundTripper, registry string) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		err := policy.CheckSourceHost(f.Hosts, req.URL.String())
		if err == nil || registry != "" && isAt(req, registry) {
			return next.RoundTrip(req)
		}
		if req.Body != nil {
			req.Body.Close()
		}
		f.violation.Store(prepare.Fail(api.ReasonPolicyViolation, "%v", err))
		return nil, err
	})
}

// isAt allows for a registry that spells out the default port in its own links.
func isAt(req *http.Request, registry string) bool {
	return strings.EqualFold(req.URL.Host, registry) || req.URL.Scheme == "https" && strings.EqualFold(req.URL.Host, registry+":443")
}
