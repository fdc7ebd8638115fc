package command

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// sendToRouter sends request once and as it is: it follows no redirect, and asks
// for no compression, which could hold back a stream.
func sendToRouter(address string, request *http.Request) (*http.Response, error) {
	router, err := parseRouterURL(address)
	if err != nil {
		return nil, err
	}
	target := request.URL
	target.RawPath = strings.TrimSuffix(router.EscapedPath(), "/") + target.EscapedPath()
	target.Scheme, target.Host, target.Path = router.Scheme, router.Host, strings.TrimSuffix(router.Path, "/")+target.Path

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("call the router at %s: %w", router.Redacted(), err)
	}
	return response, nil
}

func parseRouterURL(address string) (*url.URL, error) {
	whole := address
	if !strings.Contains(address, "://") {
		whole = "http://" + address // as curl does
	}
	router, err := url.Parse(whole)
	if err != nil || router.Host == "" || router.Scheme != "http" && router.Scheme != "https" {
		return nil, usagef("--router or SIMMER_ROUTER is %q, which is not a URL such as https://functions.example.com", address)
	}
	return router, nil
}
