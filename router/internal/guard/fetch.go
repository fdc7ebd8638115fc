package guard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

const (
	fetchTimeout     = 10 * time.Second // +limit=jwks-fetch-timeout
	maxDocumentBytes = 256 << 10        // +limit=jwks-document-bytes
	maxRedirects     = 3                // +limit=jwks-redirects
)

// A fetchError leaves its cause out of its message. Addresses and ports differ
// between routers, which must agree on a Route's status.
type fetchError struct {
	message string
	cause   error
}

func (e *fetchError) Error() string { return e.message }
func (e *fetchError) Unwrap() error { return e.cause }

var errRedirect = fmt.Errorf("it redirects more than %d times, or from https to http", maxRedirects)

// fetch returns a source's keys. With nil roots it trusts the system's.
func (i *issuer) fetch(ctx context.Context, roots *x509.CertPool) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client := &http.Client{
		// With no proxy and no reuse, every request passes Dial, a redirected one too.
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return i.set.config.Dial(ctx, i.namespace, address)
			},
			DisableKeepAlives:      true,
			TLSClientConfig:        &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout:    fetchTimeout,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
				return errRedirect
			}
			return nil
		},
	}

	address := i.jwksURL
	if address == "" {
		var err error
		address, err = discover(ctx, client, i.issuer)
		if err != nil {
			return nil, err
		}
	}
	document, err := get(ctx, client, address)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeys(document)
	if err != nil {
		return nil, &fetchError{message: fmt.Sprintf("%.200q %s", address, err)}
	}
	return keys, nil
}

// discover returns the address of an OpenID Connect provider's keys.
func discover(ctx context.Context, client *http.Client, issuer string) (string, error) {
	address := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	document, err := get(ctx, client, address)
	if err != nil {
		return "", err
	}
	var provider struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	var problem string
	switch {
	case json.Unmarshal(document, &provider) != nil || provider.Keys == "":
		problem = "gives no jwks_uri; set spec.auth.jwt.jwksURL"
	case provider.Issuer != issuer:
		problem = fmt.Sprintf("names the issuer %.200q; spec.auth.jwt.issuer must be exactly that", provider.Issuer)
	case strings.HasPrefix(issuer, "https:") && !strings.HasPrefix(provider.Keys, "https:"):
		problem = "gives a jwks_uri that is not https"
	default:
		return provider.Keys, nil
	}
	return "", &fetchError{message: fmt.Sprintf("%.200q %s", address, problem)}
}

func get(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	failed := func(why string, cause error) error {
		return &fetchError{fmt.Sprintf("cannot fetch %.200q: %s", address, why), cause}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, failed("it is not an http or https URL", err)
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	response, err := client.Do(request)
	if err != nil {
		return nil, failed(describe(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, failed(fmt.Sprint("it answers with the status ", response.StatusCode), nil)
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocumentBytes))
	if err != nil {
		return nil, failed(describe(err), err)
	}
	return routeauth.Trim(document), nil
}

func describe(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, egress.ErrRefused):
		return egress.ErrRefused.Error()
	case errors.Is(err, egress.ErrDenied):
		return egress.ErrDenied.Error()
	case errors.Is(err, errRedirect):
		return errRedirect.Error()
	case untrusted:
		return "its certificate is not trusted; put its authority in the ca.crt of spec.auth.jwt.secretName"
	case unresolved:
		return "its host name does not resolve"
	case tooLarge:
		return fmt.Sprintf("it exceeds the limit of %d bytes", maxDocumentBytes)
	default:
		return fmt.Sprintf("it cannot be reached, or does not answer within %s", fetchTimeout)
	}
}
