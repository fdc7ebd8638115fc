package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RouteAuth says how callers prove who they are. Exactly one field is set.
type RouteAuth struct {
	// apiKey takes keys from a Secret.
	// +optional
	APIKey *APIKeyAuth `json:"apiKey,omitempty"`

	// jwt takes bearer tokens from an OpenID Connect provider or another issuer.
	// +optional
	JWT *JWTAuth `json:"jwt,omitempty"`

	// hmac takes requests that are signed as GitHub or Slack signs them.
	// +optional
	HMAC *HMACAuth `json:"hmac,omitempty"`
}

// APIKeyAuth takes keys from a Secret.
type APIKeyAuth struct {
	// secretName names a Secret. Each of its values is a key, and the name of the
	// entry says whose.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName"`

	// header names the header that carries the key. By default the key is read from
	// X-API-Key, or as a bearer token from Authorization.
	// +optional
	Header string `json:"header,omitempty"`
}

// JWTAuth takes bearer tokens.
type JWTAuth struct {
	// issuer is the value that the claim iss must have. Its keys are found by
	// OpenID Connect discovery, unless jwksURL or the Secret gives them.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Issuer string `json:"issuer"`

	// audience is a value that the claim aud must have. In an access token of
	// Amazon Cognito that has no aud, client_id must have it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Audience string `json:"audience"`

	// jwksURL is the address of the issuer's keys.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	JWKSURL string `json:"jwksURL,omitempty"`

	// secretName names a Secret with the issuer's keys in jwks.json, or with the
	// issuer's certificate authority in ca.crt.
	// +optional
	SecretName string `json:"secretName,omitempty"`
}

// HMACFormat is a way of signing a request.
// +kubebuilder:validation:Enum=github;slack
type HMACFormat string

// The formats of HMACAuth.
const (
	HMACGitHub HMACFormat = "github"
	HMACSlack  HMACFormat = "slack"
)

// HMACAuth takes signed requests.
type HMACAuth struct {
	// format is github (X-Hub-Signature-256) or slack (X-Slack-Signature).
	Format HMACFormat `json:"format"`

	// secretName names a Secret. A signature made with any of its values passes, so
	// that one can be rotated.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName"`
}

// CORS says which pages a browser lets call a route.
type CORS struct {
	// allowOrigins lists origins, such as https://shop.example or
	// https://*.shop.example, or is * for all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	AllowOrigins []string `json:"allowOrigins"`

	// allowHeaders lists the headers that a page may send. The default is any.
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	AllowHeaders []string `json:"allowHeaders,omitempty"`

	// exposeHeaders lists the response's headers that a page may read.
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	ExposeHeaders []string `json:"exposeHeaders,omitempty"`

	// allowCredentials lets a page send cookies. It cannot be combined with the origin
	// *.
	// +optional
	AllowCredentials bool `json:"allowCredentials,omitempty"`

	// maxAge is how long a browser may remember the answer to a preflight request.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}

// RateLimitScope says who shares a rate limit.
// +kubebuilder:validation:Enum=route;caller
type RateLimitScope string

// The scopes of a RateLimit.
const (
	RateLimitByRoute  RateLimitScope = "route"
	RateLimitByCaller RateLimitScope = "caller"
)

// RateLimit is a token bucket. Each replica of the router has its own.
type RateLimit struct {
	// requests is how many requests each period allows.
	// +kubebuilder:validation:Minimum=1
	Requests int32 `json:"requests"`

	// per is the length of the period. The default is 1s.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:Type=string
	// +optional
	Per *metav1.Duration `json:"per,omitempty"`

	// burst is how many requests may come at once. The default is the value of
	// requests.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Burst int32 `json:"burst,omitempty"`

	// by is route, the default, for one limit on all requests; or caller, for one
	// on each authenticated caller, or without auth on each client address.
	// +optional
	By RateLimitScope `json:"by,omitempty"`
}
