package guard

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rs/cors"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

const requestHeaders = "Access-Control-Request-Headers"

func newCORS(spec *v1alpha1.RouteSpec) *cors.Cors {
	options := cors.Options{
		AllowedOrigins:   spec.CORS.AllowOrigins,
		AllowedMethods:   spec.Methods,
		AllowedHeaders:   spec.CORS.AllowHeaders,
		AllowCredentials: spec.CORS.AllowCredentials,
		// A page may always read what the router itself says.
		ExposedHeaders: append([]string{api.HeaderError, api.HeaderRequestID, "Retry-After"}, spec.CORS.ExposeHeaders...),
	}
	if len(spec.Methods) == 0 {
		options.AllowedMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	}
	if len(options.AllowedHeaders) == 0 {
		options.AllowedHeaders = []string{"*"}
	}
	if maxAge := spec.CORS.MaxAge; maxAge != nil {
		options.MaxAge = int(maxAge.Seconds())
		if options.MaxAge == 0 {
			options.MaxAge = -1 // The library's way to send a 0.
		}
	}
	return cors.New(options)
}

// PreflightMethod returns the method that a preflight request asks about, and ""
// for any other request.
func PreflightMethod(r *http.Request) string {
	if r.Method != http.MethodOptions {
		return ""
	}
	return r.Header.Get("Access-Control-Request-Method")
}

// HasCORS reports whether the router speaks for the route to browsers. It works on nil.
func (g *Guard) HasCORS() bool { return g != nil && g.cors != nil }

// SetCORS sets the fields of the response to a request, be it a preflight or not.
func (g *Guard) SetCORS(response http.Header, r *http.Request) {
	if requested := r.Header[requestHeaders]; requested != nil {
		// The library takes the list only as browsers write it, and people test by hand.
		names := strings.FieldsFunc(strings.ToLower(strings.Join(requested, ",")), func(r rune) bool { return r == ',' || r == ' ' })
		slices.Sort(names)
		r.Header.Set(requestHeaders, strings.Join(slices.Compact(names), ","))
	}
	g.cors.HandlerFunc(headerOnly(response), r)
}

// headerOnly leaves it to the proxy to send the response.
type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) WriteHeader(int)             {}
func (headerOnly) Write(p []byte) (int, error) { return len(p), nil }
