package api

// Headers that tell a function who calls it. The router drops a caller's own.
const (
	// HeaderAuth says how the caller was identified: apikey, jwt, hmac or namespace.
	HeaderAuth = "X-Simmer-Auth"
	// HeaderCaller is the name of the Secret's entry that matched, a token's
	// subject, or the calling pod's namespace.
	HeaderCaller = "X-Simmer-Caller"
	// HeaderClaims holds a token's verified claims, as JSON in ASCII.
	HeaderClaims = "X-Simmer-Claims"
	// HeaderTrigger names the Trigger that a delivery comes from.
	HeaderTrigger = "X-Simmer-Trigger"
)

// Headers that tell a function under which prefix it is served, percent-encoded and with no final slash.
const (
	// HeaderForwardedPrefix is what has been taken off the front of the path.
	HeaderForwardedPrefix = "X-Forwarded-Prefix"
	// HeaderKeptPrefix is the route's prefix, if keepPrefix has left it in the path.
	HeaderKeptPrefix = "X-Simmer-Kept-Prefix"
)

// HeaderRoute is the path of the route that matched, without its parameters' expressions, as in /users/{id}.
// A route with a prefix does not send it.
const HeaderRoute = "X-Simmer-Route"

// HeaderAsyncID identifies a call that has been stored to run later.
const HeaderAsyncID = "X-Simmer-Async-Id"

// Reasons why a route's guards turn a call away.
const (
	ReasonUnauthorized    Reason = "Unauthorized"
	ReasonForbidden       Reason = "Forbidden"
	ReasonRateLimited     Reason = "RateLimited"
	ReasonAuthUnavailable Reason = "AuthUnavailable"
)

// Reasons why a route cannot check its callers, besides ReasonSecretNotFound.
const (
	ReasonInvalidSecret     Reason = "InvalidSecret"
	ReasonIssuerUnavailable Reason = "IssuerUnavailable"
)

// Reasons why a call is not stored to run later.
const (
	ReasonAsyncNotConfigured Reason = "AsyncNotConfigured"
	ReasonAsyncUnavailable   Reason = "AsyncUnavailable"
)
