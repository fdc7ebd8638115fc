package fetch

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	dialTimeout     = 15 * time.Second
	responseTimeout = time.Minute // +limit=source-fetch-response-timeout
	maxRedirects    = 10          // +limit=source-fetch-redirects
)

// transport trusts the Secret's ca.crt as well as the public authorities.
func (f *fetcher) transport() (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, values := range f.credentials {
		if pem, ok := values["ca.crt"]; ok && !roots.AppendCertsFromPEM(pem) {
			return nil, errors.New("the Secret's ca.crt holds no certificate; give it in PEM")
		}
	}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: responseTimeout,
		// A checksum is that of the file, even if the server calls its gzip an encoding.
		DisableCompression: true,
	}, nil
}

// client returns a client that shows the Secret's credentials to origin alone. A
// token is the password of tokenUser, or a bearer token if that is empty.
func (f *fetcher) client(origin *url.URL, tokenUser string) (*http.Client, error) {
	base, err := f.transport()
	if err != nil {
		return nil, err
	}
	transport := f.confine(base, "")
	user, password, token := f.credential("username"), f.credential("password"), f.credential("token")
	if len(f.credentials) > 0 && user+password+token+f.credential("ca.crt") == "" {
		return nil, errors.New("the Secret has none of the keys username, password, token and ca.crt; add those that the server needs")
	}
	authorize := func(req *http.Request) (*http.Response, error) {
		// net/http would also pass them on to a subdomain, or to another port.
		if strings.EqualFold(req.URL.Host, origin.Host) && (req.URL.Scheme == origin.Scheme || req.URL.Scheme == "https") {
			req = req.Clone(req.Context())
			switch {
			case token != "" && tokenUser == "":
				req.Header.Set("Authorization", "Bearer "+token)
			case user+password+token != "":
				req.SetBasicAuth(cmp.Or(user, tokenUser), cmp.Or(token, password))
			}
		}
		return transport.RoundTrip(req)
	}
	return &http.Client{Transport: roundTripper(authorize), CheckRedirect: checkRedirect}, nil
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer") // It would give away the first address's query.
	switch {
	case len(via) >= maxRedirects:
		return fmt.Errorf("the server redirects more than %d times", maxRedirects)
	case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
		return errors.New("the server redirects from https to plain http")
	default:
		return nil
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }
