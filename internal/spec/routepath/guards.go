package routepath

import (
	"net/url"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
	"simmer.dev/simmer/internal/x/headername"
)

// A wildcard takes whole labels, so that *.shop.example cannot match evilshop.example.
var origin = regexp.MustCompile(`^(?i)[a-z][a-z0-9+.-]*://((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?$`)

// The router removes these from a request before it looks for a key.
var connectionHeader = regexp.MustCompile(`^(?i)(connection|content-length|expect|host|keep-alive|proxy-(authenticate|authorization|connection)|te|trailer|transfer-encoding|upgrade)$`)

func validateGuards(spec *v1alpha1.RouteSpec, at *field.Path) (errs field.ErrorList) {
	if spec.Internal && spec.Host != "" {
		errs = append(errs, field.Forbidden(at.Child("host"), "an internal route is found by its namespace and path, on any host"))
	}
	if spec.Auth != nil {
		errs = append(errs, validateAuth(spec.Auth, at.Child("auth"))...)
	}
	if spec.CORS != nil {
		errs = append(errs, validateCORS(spec.CORS, at.Child("cors"))...)
	}
	if limit := spec.RateLimit; limit != nil {
		if limit.Requests < 1 {
			errs = append(errs, field.Invalid(at.Child("rateLimit", "requests"), limit.Requests, "must be above 0"))
		}
		if limit.Per != nil && limit.Per.Duration <= 0 {
			errs = append(errs, field.Invalid(at.Child("rateLimit", "per"), limit.Per.Duration.String(), "must be above 0"))
		}
	}
	return errs
}

func validateAuth(auth *v1alpha1.RouteAuth, at *field.Path) (errs field.ErrorList) {
	kinds := 0
	if key := auth.APIKey; key != nil {
		kinds++
		errs = append(errs, validateName(key.SecretName, at.Child("apiKey", "secretName"))...)
		if key.Header != "" {
			errs = append(errs, validateHeaderName(key.Header, at.Child("apiKey", "header"))...)
		}
		switch {
		case headername.HasPrefix(key.Header, headername.Simmer, headername.Fission, headername.Kubernetes):
			errs = append(errs, field.Invalid(at.Child("apiKey", "header"), key.Header, "only Simmer may set a header of this name"))
		case connectionHeader.MatchString(key.Header):
			errs = append(errs, field.Invalid(at.Child("apiKey", "header"), key.Header, "this header concerns the connection, and cannot carry a key"))
		}
	}
	if auth.JWT != nil {
		kinds++
		errs = append(errs, validateJWT(auth.JWT, at.Child("jwt"))...)
	}
	if hmac := auth.HMAC; hmac != nil {
		kinds++
		errs = append(errs, validateName(hmac.SecretName, at.Child("hmac", "secretName"))...)
		errs = append(errs, fieldcheck.OneOf(at.Child("hmac", "format"), hmac.Format, v1alpha1.HMACGitHub, v1alpha1.HMACSlack)...)
	}
	if kinds != 1 {
		errs = append(errs, field.Required(at, "set exactly one of apiKey, jwt and hmac"))
	}
	return errs
}

func validateJWT(jwt *v1alpha1.JWTAuth, at *field.Path) (errs field.ErrorList) {
	// The value is left out, since it may hold a password.
	const notURL = "must be an http or https URL, with no user"
	switch {
	case jwt.Issuer == "":
		errs = append(errs, field.Required(at.Child("issuer"), ""))
	case jwt.JWKSURL == "" && jwt.SecretName == "" && !isURL(jwt.Issuer):
		errs = append(errs, field.Invalid(at.Child("issuer"), field.OmitValueType{}, notURL+", unless jwksURL or secretName gives its keys"))
	}
	if jwt.Audience == "" {
		errs = append(errs, field.Required(at.Child("audience"), ""))
	}
	if jwt.JWKSURL != "" && !isURL(jwt.JWKSURL) {
		errs = append(errs, field.Invalid(at.Child("jwksURL"), field.OmitValueType{}, notURL))
	}
	if jwt.SecretName != "" {
		errs = append(errs, validateName(jwt.SecretName, at.Child("secretName"))...)
	}
	return errs
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

func validateCORS(cors *v1alpha1.CORS, at *field.Path) (errs field.ErrorList) {
	if len(cors.AllowOrigins) == 0 {
		errs = append(errs, field.Required(at.Child("allowOrigins"), ""))
	}
	for i, allowed := range cors.AllowOrigins {
		switch at := at.Child("allowOrigins").Index(i); {
		case allowed == "*" && cors.AllowCredentials:
			errs = append(errs, field.Forbidden(at, "with allowCredentials, * would let any page act as its visitor; list the origins"))
		case allowed != "*" && !origin.MatchString(allowed):
			errs = append(errs, field.Invalid(at, allowed, "must be * or an origin such as https://shop.example or https://*.shop.example:8443, with no path"))
		}
	}
	for i, name := range cors.AllowHeaders {
		errs = append(errs, validateHeaderName(name, at.Child("allowHeaders").Index(i))...)
	}
	for i, name := range cors.ExposeHeaders {
		errs = append(errs, validateHeaderName(name, at.Child("exposeHeaders").Index(i))...)
	}
	return errs
}
